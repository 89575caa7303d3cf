#include "bootstrap/launcher.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "bootstrap/url.hpp"

namespace ferry {
namespace {

using Names = std::span<const char* const>;

// Inner launchers first: torchrun and mpiexec may each run inside a Slurm step.
constexpr std::array rank_variables = {"RANK",      "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                       "PMIX_RANK", "FLUX_TASK_RANK",       "SLURM_PROCID"};
constexpr std::array size_variables = {"WORLD_SIZE",    "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                       "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"};
constexpr std::array slurm_step_variables = {"SLURM_STEP_NUM_TASKS", "SLURM_STEP_NODELIST"};
constexpr std::array mpi_launcher_variables = {"PMI_RANK",    "PMI_SIZE",    "PMI_FD",
                                               "PMI_PORT",    "PMIX_RANK",   "OMPI_COMM_WORLD_SIZE",
                                               "PALS_RANKID", "ALPS_APP_PE", "MPIRUN_RANK"};

std::string_view variable(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? trim(text) : std::string_view();
}

bool is_set(const char* name) { return !variable(name).empty(); }
bool any_is_set(Names names) { return std::any_of(names.begin(), names.end(), is_set); }

// 0 if it does not start with a number.
uint64_t leading_number(const char* name) {
  return std::strtoull(std::string(variable(name)).c_str(), nullptr, 10);
}

// A batch script has SLURM_PROCID and SLURM_NTASKS too, but is not one of those tasks.
const char* first_that_applies(Names names) {
  const auto found = std::find_if(names.begin(), names.end(), [](const char* name) {
    return is_set(name) &&
           (!std::string_view(name).starts_with("SLURM_") || any_is_set(slurm_step_variables));
  });
  return found != names.end() ? *found : nullptr;
}

struct Count {
  int value;
  std::string source;  // for errors
};

Count fill_gap(std::optional<int> given, const char* what, Names names) {
  if (given) return {*given, ""};
  const char* name = first_that_applies(names);
  if (name == nullptr) {
    fail(FERRY_ERR_INVALID, "the ", what, " was not given, and neither ", names.front(),
         " nor a variable of Open MPI, PMI, Flux or a Slurm step says it");
  }
  return {parse_count(variable(name), name), join(" (", name, ")")};
}

bool has_master() { return is_set("MASTER_ADDR") && is_set("MASTER_PORT"); }

// The top 4096 ports, which lie above those that Linux hands out.
int port_of_job(uint64_t job) { return 61440 + static_cast<int>(job % 4096); }

// Such as 1531576320.0;tcp://10.96.0.1,10.148.0.1:34911, or tcp6://[fe80::1,fe80::2]:43370.
std::optional<TcpAddress> open_mpi_coordinator() {
  constexpr const char* name = "OMPI_MCA_orte_hnp_uri";
  std::string_view hosts = variable(name);
  const size_t slashes = hosts.find("://");
  if (slashes == hosts.npos) return std::nullopt;
  hosts.remove_prefix(slashes + 3);
  const bool bracketed = hosts.starts_with('[');
  if (bracketed) hosts.remove_prefix(1);
  return TcpAddress{std::string(hosts.substr(0, hosts.find_first_of(bracketed ? ",]" : ",:"))),
                    port_of_job(leading_number(name) / 4096)};
}

// If so, any Slurm step holds only that launcher's daemons. Not every rank need inherit the step's
// variables, and rank 0 need not run on its first node.
bool launched_by_other_than_srun() {
  const std::string_view pmix_job = variable("PMIX_NAMESPACE");
  return any_is_set(std::array{"OMPI_COMM_WORLD_SIZE", "MPI_LOCALRANKID", "FLUX_TASK_RANK"}) ||
         (!pmix_job.empty() && !pmix_job.starts_with("slurm."));
}

// Steps of one job may run side by side, so each has its own port, far from the next job's.
std::optional<TcpAddress> slurm_coordinator() {
  if (!is_set("SLURM_STEP_NODELIST") || launched_by_other_than_srun()) return std::nullopt;
  return TcpAddress{
      first_host(variable("SLURM_STEP_NODELIST")),
      port_of_job(leading_number("SLURM_JOB_ID") + 1021 * leading_number("SLURM_STEP_ID"))};
}

// Gives a lower bound on the job's size: PMIx reports no size, and PALS only that of one node.
std::optional<std::string> least_launched() {
  for (const char* name :
       {"PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "MPIRUN_RANK"}) {
    const uint64_t rank = leading_number(name);
    if (rank > 0) return join("at least ", rank + 1, " ranks (", name, " is ", rank, ")");
  }
  const uint64_t neighbours = leading_number("PALS_LOCAL_SIZE");
  if (neighbours > 1) return join("at least ", neighbours, " ranks (PALS_LOCAL_SIZE)");
  return std::nullopt;
}

std::string mark_of(const char* name) {
  return is_set(name) ? join(name, "=", variable(name)) : "";
}

// A launcher's id names this job only if it started as many processes as the job has ranks.
// Otherwise it started a part of the job, or the job's own launcher.
std::string launch_mark(int size) {
  const auto started_all = [&](const char* id, const char* count) {
    return is_set(id) && leading_number(count) == static_cast<uint64_t>(size);
  };
  // torchrun calls a run "none" unless it is given an id.
  if (started_all("TORCHELASTIC_RUN_ID", "WORLD_SIZE") &&
      variable("TORCHELASTIC_RUN_ID") != "none") {
    return mark_of("TORCHELASTIC_RUN_ID");
  }
  if (started_all("PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE")) return mark_of("PMIX_NAMESPACE");
  if (started_all("FLUX_JOB_ID", "FLUX_JOB_SIZE")) return mark_of("FLUX_JOB_ID");
  if (!started_all("SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS")) return "";
  return join(mark_of("SLURM_JOB_ID"), " ", mark_of("SLURM_STEP_ID"));
}

}  // namespace

JobMarks JobMarks::of_this_process(Identity identity) {
  JobMarks marks{launch_mark(identity.size), "", ""};
  const std::string rank = join(identity.rank);
  if (variable("PALS_RANKID") == rank) marks.task_set = mark_of("PALS_APID");
  if (variable("PMIX_RANK") == rank && marks.task_set.empty())
    marks.task_set = mark_of("PMIX_NAMESPACE");
  if (!marks.launch.empty()) return marks;
  for (const char* name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}) {
    if (marks.allocation.empty()) marks.allocation = mark_of(name);
  }
  return marks;
}

std::optional<std::array<std::string, 2>> JobMarks::conflict_with(const JobMarks& other) const {
  if (launch != other.launch) {
    const auto shown = [](const std::string& mark) { return mark.empty() ? "no such id" : mark; };
    return {{shown(launch), shown(other.launch)}};
  }
  // A rank that came through ssh has neither of these.
  for (const auto mark : {&JobMarks::task_set, &JobMarks::allocation}) {
    const std::string& own = this->*mark;
    const std::string& theirs = other.*mark;
    if (!own.empty() && !theirs.empty() && own != theirs) return {{own, theirs}};
  }
  return std::nullopt;
}

std::optional<std::string> several_launched() {
  const auto several = [](const char* name) -> std::optional<std::string> {
    if (leading_number(name) <= 1) return std::nullopt;
    return join(variable(name), " ranks (", name, ")");
  };
  std::optional<std::string> by_hand = is_set("RANK") ? several("WORLD_SIZE") : std::nullopt;
  if (by_hand && launched_by_torchelastic()) return by_hand;
  // An mpiexec inherits the variables of any outer launcher, so its own take priority.
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) {
    if (is_set(name)) return several(name);
  }
  if (by_hand) return by_hand;
  const auto counted = several(is_set("FLUX_JOB_SIZE") ? "FLUX_JOB_SIZE" : "SLURM_STEP_NUM_TASKS");
  return counted ? counted : least_launched();
}

Identity complete(const PartialIdentity& given) {
  const Count rank = fill_gap(given.rank, "rank", rank_variables);
  const Count size = fill_gap(given.size, "size", size_variables);
  if (rank.value >= size.value) {
    fail(FERRY_ERR_INVALID, "the rank is ", rank.value, rank.source,
         ", but must be below the size, ", size.value, size.source);
  }
  return {rank.value, size.value};
}

bool launched_by_mpi() { return any_is_set(mpi_launcher_variables); }

bool launched_by_torchelastic() { return is_set("TORCHELASTIC_RUN_ID"); }

Launcher detect_launcher() {
  if (launched_by_torchelastic()) return Launcher::torchrun;
  if (launched_by_mpi()) return Launcher::mpi;
  if (has_master() && first_that_applies(rank_variables) && first_that_applies(size_variables)) {
    return Launcher::env;
  }
  // This start will fail, and name the missing MASTER_ADDR or MASTER_PORT.
  if (is_set("RANK") && leading_number("WORLD_SIZE") > 1) return Launcher::env;
  // An MPI built on Slurm's own PMI library needs no plugin. With any other, the start will fail.
  return several_launched() ? Launcher::mpi : Launcher::none;
}

void warn_if_not_meant_to_be_alone() {
  if (leading_number("WORLD_SIZE") <= 1) return;
  warn(join("WORLD_SIZE is ", variable("WORLD_SIZE"),
            ", but RANK is not set, so this process is a world of one"));
}

TcpAddress master_address() {
  for (const char* name : {"MASTER_ADDR", "MASTER_PORT"}) {
    if (!is_set(name)) fail(FERRY_ERR_INVALID, "env:// needs ", name, ", which is not set");
  }
  std::string_view host = variable("MASTER_ADDR");
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(host), parse_port(variable("MASTER_PORT"), "MASTER_PORT")};
}

std::optional<TcpAddress> detect_coordinator() {
  constexpr const char* jax = "JAX_COORDINATOR_ADDRESS";
  if (is_set(jax)) return parse_address(variable(jax), jax);
  if (has_master()) return master_address();
  if (std::optional<TcpAddress> address = open_mpi_coordinator()) return address;
  return slurm_coordinator();
}

std::optional<std::string> agent_run_at(const TcpAddress& address) {
  const bool agent_serves =
      parse_switch(normalise(variable("TORCHELASTIC_USE_AGENT_STORE"))).value_or(false);
  if (!agent_serves || !has_master() || master_address().port != address.port) return std::nullopt;
  return std::string(variable("TORCHELASTIC_RUN_ID"));
}

}  // namespace ferry
