#include "preload/report.hpp"

#include <ferry/inspect.h>

#include <array>
#include <atomic>
#include <string_view>

#include "preload/errors.hpp"

namespace ferry::preload {
namespace {

constexpr std::array call_names = {"Barrier",        "Bcast",
                                   "Scatter",        "Scatterv",
                                   "Gather",         "Gatherv",
                                   "Allgather",      "Allgatherv",
                                   "Alltoall",       "Alltoallv",
                                   "Reduce",         "Allreduce",
                                   "Reduce_scatter", "Reduce_scatter_block"};

using Tally = std::array<std::atomic<uint64_t>, call_names.size()>;
Tally served_calls;
Tally passed_calls;

// "5 (Barrier 2, Bcast 3)"
std::string summary_of(const Tally& tally) {
  uint64_t total = 0;
  std::string parts;
  for (size_t call = 0; call < tally.size(); ++call) {
    if (tally[call] == 0) continue;
    total += tally[call];
    parts += (parts.empty() ? " (" : ", ") + std::string(call_names[call]) + " " +
             std::to_string(tally[call]);
  }
  return std::to_string(total) + parts + (parts.empty() ? "" : ")");
}

}  // namespace

bool reporting = false;

const char* name_of(MpiFunction call) { return call_names[static_cast<size_t>(call)]; }

void start_report() {
  const char* value = ferry_setting("FERRY_MPI_REPORT");
  reporting = value != nullptr && value == std::string_view("on");
}

void count_call(MpiFunction call, Route route) {
  ++(route == Route::ferry ? served_calls : passed_calls)[static_cast<size_t>(call)];
}

void print_report() {
  if (!reporting) return;
  print_line("rank " + std::to_string(world_rank()) + ": MPI collectives served " +
             summary_of(served_calls) + ", left to MPI " + summary_of(passed_calls));
}

}  // namespace ferry::preload
