// Starts Ferry, and gathers what each rank was given.
#include <ferry/inspect.h>
#include <ferry/placement.h>
#include <ferry/start.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "base/settings.hpp"
#include "report.hpp"
#include "topology/fields.hpp"

namespace info {
namespace {

constexpr char field_end = '\0';

bool available(ferry_path path) {
  int usable = 0;
  require(ferry_path_available(path, &usable));
  return usable != 0;
}

bool available_to_all(ferry_comm world, ferry_path path) {
  bool usable = available(path);
  require(ferry_all_reduce(world, &usable, &usable, 1, FERRY_BOOL, FERRY_MIN, nullptr));
  return usable;
}

// By rank, on rank 0.
std::vector<std::string> gather(ferry_comm world, const std::string& text) {
  std::vector<size_t> lengths(ferry_rank(world) == 0 ? static_cast<size_t>(ferry_size(world)) : 0);
  const size_t length = text.size();
  require(ferry_gather(world, &length, lengths.data(), sizeof length, FERRY_BYTE, 0, nullptr));
  std::string all(std::reduce(lengths.begin(), lengths.end()), ' ');
  require(ferry_gatherv(world, text.data(), length, all.data(), lengths.data(), nullptr, FERRY_BYTE,
                        0, nullptr));
  std::vector<std::string> texts;
  size_t start = 0;
  for (const size_t each : lengths) {
    texts.push_back(all.substr(start, each));
    start += each;
  }
  return texts;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool lacks_single_copy() {
  const ferry::Settings settings = ferry::read_settings();
  return settings.transport == ferry::TransportChoice::automatic &&
         settings.single_copy != ferry::Choice::off && !available(FERRY_PATH_CMA);
}

std::string encode_own_row() {
  ferry_placement own{};
  own.size = sizeof own;
  require(ferry_get_placement(&own));
  const std::string fields[] = {host_name(),
                                own.cpus,
                                own.gpu,
                                own.nic,
                                own.why,
                                std::to_string(own.gpu_ordinal),
                                std::to_string(own.numa_node),
                                own.warnings,
                                lacks_single_copy() ? "no copy" : ""};
  return ferry::joined(fields, {&field_end, 1});
}

std::vector<Rank> gather_ranks(ferry_comm world) {
  std::vector<std::vector<std::string>> rows;
  std::map<std::string, int> ranks_on_host;
  for (const std::string& text : gather(world, encode_own_row())) {
    ++ranks_on_host[rows.emplace_back(ferry::split(text, field_end))[0]];
  }
  std::vector<Rank> ranks;
  for (const std::vector<std::string>& row : rows) {
    ranks.push_back({row[0], row[1], row[2], row[3], row[4], std::stoi(row[5]), std::stoi(row[6]),
                     ferry::split(row[7], '\n')});
    if (!row[8].empty() && ranks_on_host[row[0]] > 1) {
      ranks.back().warnings.emplace_back(
          "no cross-process copy, so large messages on the node are copied twice: set "
          "kernel.yama.ptrace_scope to 0 or 1, or give the container CAP_SYS_PTRACE");
    }
  }
  return ranks;
}

void add_advice_on_cuda(Report& report) {
  const bool has_gpu = std::any_of(report.ranks.begin(), report.ranks.end(),
                                   [](const Rank& rank) { return !rank.gpu.empty(); });
  const ferry::Settings settings = ferry::read_settings();
  if (has_gpu && report.ucx_handles_cuda == false &&
      settings.cuda == ferry::CudaChoice::automatic &&
      settings.transport != ferry::TransportChoice::mpi) {
    report.job_warnings.emplace_back(
        "UCX does not handle CUDA, so GPU buffers are staged through the host: use a UCX built "
        "--with-cuda, and keep cuda in UCX_TLS");
  }
}

}  // namespace

void add_job(Report& report, const Options& options) {
  ferry_comm world = nullptr;
  if (ferry_init(&world) != FERRY_OK) {
    report.error = ferry_last_error();
    return;
  }
  report.transport = ferry_transport();
  for (int number = 0; ferry_path_name(static_cast<ferry_path>(number)) != nullptr; ++number) {
    const auto path = static_cast<ferry_path>(number);
    report.paths.push_back({ferry_path_name(path), available_to_all(world, path)});
  }
  report.ucx_handles_cuda = report.paths.at(FERRY_PATH_UCX_CUDA).available;
  report.ranks = gather_ranks(world);
  if (report.paths.at(FERRY_PATH_STAGED).available) add_device_paths(report, world);
  if (options.copies) add_copies(report, world);
  add_advice_on_cuda(report);
  require(ferry_finalize());
}

}  // namespace info
