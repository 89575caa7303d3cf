// ferry-bench: measures Ferry, alone or against NCCL or the MPI that it is linked with.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "errors.hpp"
#include "progress.hpp"
#include "queue.hpp"
#include "report.hpp"
#include "text.hpp"
#include "tune.hpp"

namespace bench {
namespace {

// Uses only the environment, since --help and --version must work where MPI cannot start.
bool launched_as_later_rank() {
  for (const char* name : {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "RANK"}) {
    if (const char* rank = std::getenv(name)) return std::string_view(rank) != "0";
  }
  return false;
}

std::unique_ptr<Device> open_own_device(const Job& job, const Options& options) {
  std::unique_ptr<Device> device;
  if (!options.uses(Memory::device)) return device;
  job.attempt([&] {
    if (options.memory_of(job.rank(), job.ranks()) == Memory::device) {
      device = tools::open_device();
    }
  });
  return device;
}

Setting survey(const Job& job, const Options& options, const Device* device) {
  const bool staged = job.bitwise_or(options.rival == Rival::mpi && device && !mpi_supports_cuda());
  Setting setting{options, job.host_names(), job.placements(),
                  job.first_text(device ? device->name() : "").text, staged};
  if (job.leads() && staged) {
    print_note("this MPI cannot take CUDA buffers, so the comparison stages them through the host");
  }
  if (job.leads() && setting.device.find("stand-in") != std::string::npos) {
    print_note("the device is a stand-in for a GPU, so these timings mean nothing");
  }
  return setting;
}

std::unique_ptr<Report> make_report(const Setting& setting) {
  switch (setting.options.format) {
    case Format::csv: return make_csv_report(setting);
    case Format::json: return make_json_report(setting);
    case Format::nccl_tests: return make_nccl_tests_report(setting);
    default: return make_table_report(setting);
  }
}

size_t count_cells(const std::vector<Series>& selection) {
  size_t cells = 0;
  for (const Series& series : selection) cells += series.counts.size();
  return cells;
}

// Changes the options if there is none, and that is allowed.
std::unique_ptr<Device> open_device_or_use_host(const Job& job, Options& options) {
  try {
    return open_own_device(job, options);
  } catch (const JobError& error) {
    if (!options.may_lack_device) throw;
    if (job.leads()) print_note(format("using host memory, for want of a GPU (%s)", error.what()));
  }
  options.sides = {Memory::host, Memory::host};
  options.launch = Launch::blocking;
  return nullptr;
}

int run_benchmarks(Job& job, Options options) {
  if (options.rival == Rival::mpi && !job.has_mpi())
    throw UsageError("--vs-mpi needs an MPI launcher");
  job.start_ferry();
  const auto device = open_device_or_use_host(job, options);
  const std::vector<Series> selection = select_series(job, options);
  std::optional<Queue> queue;
  if (options.launch != Launch::blocking) queue.emplace(job, options, *device);
  const Setting setting = survey(job, options, device.get());
  const auto report = job.leads() ? make_report(setting) : nullptr;
  Progress progress(job.leads(), count_cells(selection));

  const Source source{options.memory_of(job.rank(), job.ranks()), device.get(),
                      setting.mpi_is_staged};
  std::vector<Result> results;
  for (const Series& series : selection) {
    const Meter meter(job, options, series, source);
    for (const size_t count : series.counts) {
      progress.show_next(Event{&series, count}.title());
      results.push_back(meter.measure(count));
      progress.clear();
      if (report) report->add(results.back());
    }
  }

  const Verdict verdict = judge(results, options);
  if (report) {
    report->finish(verdict);
    for (const std::string& failure : verdict.failures) print_note(failure);
  }
  return verdict.failures.empty() ? EXIT_SUCCESS : exit_failure;
}

int run_tuning(Job& job, const Options& options) {
  job.start_ferry();
  const auto device = open_own_device(job, options);
  tune(job, options, {options.memory_of(job.rank(), job.ranks()), device.get()});
  return EXIT_SUCCESS;
}

// Every rank returns the same status, and only after rank 0 has said why.
int run_job(const std::function<int(Job&)>& work) {
  Job job;
  int status = exit_failure;
  try {
    try {
      status = work(job);
    } catch (const UsageError& error) {
      if (job.leads()) print_note(format("%s\nTry 'ferry-bench --help'.", error.what()));
      status = exit_usage;
    } catch (const JobError& error) {
      if (job.leads()) print_note(error.what());
    }
    job.finish();
  } catch (const std::exception& error) {
    job.abort(error.what());
  }
  return status;
}

int run(int argc, char** argv) {
  Options options;
  try {
    options = parse_options(argc, argv);
  } catch (const UsageError& error) {
    return run_job([&](Job&) -> int { throw error; });
  }
  if (options.tune) {
    unsetenv("FERRY_TUNING");  // it may name the file that is yet to be written
    return run_job([&](Job& job) { return run_tuning(job, options); });
  }
  if (options.reply.empty()) return run_job([&](Job& job) { return run_benchmarks(job, options); });
  if (!launched_as_later_rank()) write_text(STDOUT_FILENO, options.reply);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(argc, argv);
  } catch (const std::exception& error) {
    fprintf(stderr, "ferry-bench: %s\n", error.what());
    return bench::exit_failure;
  }
}
