// ferry-info: what Ferry was built with, how it is set, and where it puts each rank.
#include <ferry/start.h>
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "report.hpp"

namespace info {
namespace {

void complain(const std::string& text) { fputs(("ferry-info: " + text + '\n').c_str(), stderr); }

void print(const Report& report, const Options& options) {
  const std::string text = options.json ? as_json(report) : as_text(report);
  if (fputs(text.c_str(), stdout) < 0 || fflush(stdout) != 0) {
    throw std::runtime_error("cannot write to standard output");
  }
  if (!report.error.empty()) complain("Ferry cannot start: " + report.error);
}

// Under an MPI launcher this starts MPI itself, so that rank 0 can report for all ranks even if
// Ferry cannot start.
int describe_job(const Options& options) {
  const std::string_view method = ferry_start_method();
  const bool uses_mpi = method == "mpi" || method == "alone";
  int rank = 0;
  if (uses_mpi) {
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  }
  Report report;
  add_installation(report);
  add_job(report, options);
  // Only rank 0 is given the ranks.
  if (report.error.empty() ? !report.ranks.empty() : rank == 0) print(report, options);
  if (uses_mpi) MPI_Finalize();
  return report.error.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace info

int main(int argc, char** argv) {
  try {
    const info::Options options = info::parse_options(argc, argv);
    if (options.exit_status) return *options.exit_status;
    if (!options.plans()) return info::describe_job(options);
    info::print(info::plan(options), options);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    info::complain(error.what());
    return EXIT_FAILURE;
  }
}
