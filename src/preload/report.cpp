#include "preload/report.hpp"

#include <ferry/inspect.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <string_view>
#include <vector>

#include "preload/errors.hpp"
#include "preload/mirror.hpp"
#include "preload/progress.hpp"

namespace ferry::preload {
namespace {

// By function; MPI's calls, then Ferry's.
using Tallies = std::array<std::array<Tally, 2>, function_names.size()>;
Tallies tallies;
int64_t start_of_run = 0;

int64_t read_clock() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

Tally& add_call(MpiFunction call, Route route, uint64_t bytes, int64_t time) {
  Tally& tally = tallies[static_cast<size_t>(call)][route != Route::mpi ? 1 : 0];
  ++std::atomic_ref(tally.calls);
  std::atomic_ref(tally.bytes) += bytes;
  std::atomic_ref(tally.time) += static_cast<uint64_t>(time);
  return tally;
}

// Handles are integers in MPICH and pointers in Open MPI.
template <typename Handle>
Handle as_handle(Word word) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Handle>(word);
  } else {
    return static_cast<Handle>(word);
  }
}

void record_mpis_own(MpiFunction call, int64_t start, int64_t count, Word type) {
  if (is_inside_call) return;
  const int64_t time = read_clock() - start;
  MPI_Count size = 0;
  if (count > 0) PMPI_Type_size_x(as_handle<MPI_Datatype>(type), &size);
  add_call(call, Route::mpi, static_cast<uint64_t>(count * size), time);
}

struct Line {
  std::string function;
  const char* by;
  Tally tally;
  bool knows_waiting;
};

std::vector<Line> lines_of(const Tallies& sums) {
  std::vector<Line> lines;
  std::array<Line, 2> totals = {{{"total", "MPI", {}, false}, {"total", "Ferry", {}, true}}};
  for (size_t call = 0; call < sums.size(); ++call) {
    for (size_t by = 0; by < totals.size(); ++by) {
      const Tally& tally = sums[call][by];
      if (tally.calls == 0) continue;
      lines.push_back({std::string("MPI_") + function_names[call], totals[by].by, tally,
                       call < static_cast<size_t>(MpiFunction::Probe)});
      for (const auto field : {&Tally::calls, &Tally::bytes, &Tally::time, &Tally::waiting})
        totals[by].tally.*field += tally.*field;
    }
  }
  std::stable_sort(lines.begin(), lines.end(),
                   [](const Line& a, const Line& b) { return a.tally.time > b.tally.time; });
  lines.insert(lines.end(), totals.rbegin(), totals.rend());
  return lines;
}

void print_table(const Tallies& sums, int ranks, uint64_t run_time) {
  const auto seconds = [](uint64_t time) { return static_cast<double>(time) * 1e-9; };
  const auto percent = [&](uint64_t part, uint64_t whole) {
    return whole > 0 ? 100 * seconds(part) / seconds(whole) : 0;
  };
  std::array<char, 160> text{};
  (void)std::snprintf(text.data(), text.size(),
                      "MPI calls, added up over %d ranks that ran for %.3f s in all", ranks,
                      seconds(run_time));
  print_line(text.data());
  print_line(
      "function                  by            calls            bytes      seconds  of run  "
      "waiting");
  for (const auto& [function, by, tally, knows_waiting] : lines_of(sums)) {
    std::array<char, 16> waiting{'-'};
    if (knows_waiting)
      (void)std::snprintf(waiting.data(), waiting.size(), "%.0f%%",
                          percent(tally.waiting, tally.time));
    (void)std::snprintf(text.data(), text.size(),
                        "%-25s %-5s %13" PRIu64 " %16" PRIu64 " %12.6f %6.1f%% %8s",
                        function.c_str(), by, tally.calls, tally.bytes, seconds(tally.time),
                        percent(tally.time, run_time), waiting.data());
    print_line(text.data());
  }
}

}  // namespace

bool reporting = false;

void start_report(MPI_Comm world, Core& core) {
  const char* value = ferry_setting("FERRY_MPI_REPORT");
  int wanted = value != nullptr && value == std::string_view("on") ? 1 : 0;
  PMPI_Allreduce(MPI_IN_PLACE, &wanted, 1, MPI_INT, MPI_MAX, world);
  reporting = wanted != 0;
  if (!reporting) return;
  core.read_clock = read_clock;
  core.record = record_mpis_own;
  start_of_run = read_clock();
}

int64_t begin_reported_call() {
  is_inside_call = true;
  return read_clock();
}

void end_reported_call(MpiFunction call, Route route, size_t bytes, int64_t start, Mirror* mirror) {
  const int64_t time = read_clock() - start;
  Tally& tally = add_call(call, route, bytes, time);
  if (mirror != nullptr && route != Route::none) mirror->lateness.add(mirror->comm, tally, time);
  is_inside_call = false;
}

void print_report(MPI_Comm world) {
  if (!std::exchange(reporting, false)) return;
  struct Figures {
    uint64_t run_time;
    Tallies tallies;
  } own{static_cast<uint64_t>(read_clock() - start_of_run), {}}, sums{};
  is_inside_call = true;
  Lateness::finish_all();
  own.tallies = tallies;
  PMPI_Reduce(&own, &sums, sizeof own / sizeof(uint64_t), MPI_UINT64_T, MPI_SUM, 0, world);
  int ranks = 0;
  PMPI_Comm_size(world, &ranks);
  if (world_rank() == 0) print_table(sums.tallies, ranks, sums.run_time);
}

}  // namespace ferry::preload
