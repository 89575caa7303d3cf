// usage: mpiexec -n 2 scaling-bench [--quick] [FILTER]
//
// Times each case whose name matches the regular expression FILTER, at a size and at ten times that
// size. A ratio near 10 is a linear cost and one near 100 is quadratic. Cases named idle/ do a
// fixed amount of work beside SIZE idle things, so their ratio should be near 1.
// --quick runs small sizes once, to check the results only.
#include <mpi.h>
#include <regex.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "bench.hpp"

namespace scaling {

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "rank %d: %s\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

void must(ferry_status status) {
  if (status != FERRY_OK) require(false, ferry_last_error());
}

double seconds_of(const std::function<void()>& work) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  work();
  return MPI_Wtime() - start;
}

namespace {

// The slower rank's time in the best run. Slow cases run only once.
double best_time(const Measure& measure, size_t size, int most_runs) {
  double best = 0;
  for (int run = 0; run < most_runs && best < 1; ++run) {
    double seconds = measure(size);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    best = run == 0 ? seconds : std::min(best, seconds);
  }
  return best;
}

void run_case(const Case& timed, int most_runs) {
  if (rank == 0) std::printf("%-38s %7zu %7zu", timed.name.c_str(), timed.size, 10 * timed.size);
  for (const Measure& measure : {timed.ferry, timed.mpi}) {
    if (!measure) continue;
    const double small = best_time(measure, timed.size, most_runs);
    const double large = best_time(measure, 10 * timed.size, most_runs);
    if (rank == 0) std::printf(" %10.3f %10.3f %6.1f", 1e3 * small, 1e3 * large, large / small);
  }
  if (rank == 0) std::puts("");
  std::fflush(stdout);
}

Cases all_cases(bool quick) {
  Cases listed;
  add_message_cases(listed);
  add_batch_cases(listed);
  add_communicator_cases(listed);
  add_alloc_cases(listed);
  add_store_cases(listed);
  Cases cases;
  for (Case& one : listed) {
    if (quick) one.size = std::min<size_t>(one.size, 16);
    cases.push_back(one);
    // Without MPI, which takes minutes at these sizes or runs out of requests.
    if (one.has_x10 && !quick) cases.push_back({one.name + "/x10", 10 * one.size, one.ferry});
  }
  return cases;
}

void run_cases(std::vector<std::string> arguments) {
  const bool quick = std::erase(arguments, "--quick") > 0;
  require(ferry_size(world) == 2 && arguments.size() <= 1,
          "usage: mpiexec -n 2 scaling-bench [--quick] [FILTER]");
  regex_t filter;
  require(regcomp(&filter, arguments.empty() ? "." : arguments[0].c_str(), REG_EXTENDED) == 0,
          "FILTER is not a regular expression");
  Cases cases = all_cases(quick);
  std::erase_if(cases,
                [&](const Case& one) { return regexec(&filter, one.name.c_str(), 0, nullptr, 0); });
  regfree(&filter);
  require(!cases.empty(), "no case matches FILTER");

  if (rank == 0) {
    std::printf("%-38s %7s %7s %10s %10s %6s %10s %10s %6s\n", "case", "size", "size", "Ferry ms",
                "Ferry ms", "ratio", "MPI ms", "MPI ms", "ratio");
  }
  for (const Case& one : cases) run_case(one, quick ? 1 : 3);
}

}  // namespace
}  // namespace scaling

int main(int argc, char** argv) {
  using namespace scaling;
  setenv("FERRY_EAGER_LIMIT", std::to_string(eager_limit).c_str(), 0);
  must(ferry_init(&world));
  rank = ferry_rank(world);
  peer = 1 - rank;
  run_cases({argv + 1, argv + argc});
  must(ferry_finalize());
}
