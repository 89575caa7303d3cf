#include "preload/progress.hpp"

#include <ferry/interop.h>

#include <algorithm>
#include <chrono>

namespace ferry::preload {
namespace {

MPI_Comm probed_comm;
std::atomic<bool> probes_at_once = false;

}  // namespace

std::atomic<bool> mpi_is_in_use = false;
thread_local bool is_inside_call = false;

void probe_on(MPI_Comm quiet) { probed_comm = quiet; }

// Even a rank that has posted nothing may hold up one that sends to it.
void start_advancing_mpi() { ferry_poll_progress_after(20e-6); }

// A probe that finds nothing advances all of MPI's messages. With wildcards, it would also look
// through all that have come early.
void probe_mpi(void* /*context*/) {
  int found = 0;
  PMPI_Iprobe(0, 0, probed_comm, &found, MPI_STATUS_IGNORE);
}

void note_posting() {
  if (!mpi_is_in_use.load(std::memory_order_relaxed) && !is_inside_call) mpi_is_in_use = true;
}

// MPI does not say whether a probe has moved anything, but one that has takes longer.
void advance_mpi() {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  constexpr int most_probes = 32;
  thread_local struct {
    Clock::duration quickest = 1s;
    Clock::time_point idle_at;
  } seen;
  auto& [quickest, idle_at] = seen;
  if (!probes_at_once.load(std::memory_order_relaxed)) {
    probes_at_once = true;
    ferry_poll_progress_after(0);
  }
  Clock::time_point start = Clock::now();
  if (start - idle_at < 1us) return;
  for (int probes = 0; probes < most_probes; ++probes) {
    probe_mpi(nullptr);
    const Clock::time_point end = Clock::now();
    quickest = std::min(quickest, end - start);
    if (end - start < 2 * quickest + 500ns) {
      idle_at = end;
      return;
    }
    start = end;
  }
}

}  // namespace ferry::preload
