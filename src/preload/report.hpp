// The table of FERRY_MPI_REPORT.
#pragma once

#include <mpi.h>

#include "preload/functions.hpp"

namespace ferry::preload {

class Mirror;

enum class Route : uint8_t { mpi, ferry, none };

// A line of the table, for one rank. Times are in nanoseconds.
struct Tally {
  uint64_t calls = 0, bytes = 0, time = 0, waiting = 0;
};

extern bool reporting;

// Both are collective over `world`.
void start_report(MPI_Comm world, Core& core);
void print_report(MPI_Comm world);

// The first gives the second its `start`. `mirror` is null unless all its ranks have made the call.
[[gnu::cold]] int64_t begin_reported_call();
[[gnu::cold]] void end_reported_call(MpiFunction call, Route route, size_t bytes, int64_t start,
                                     Mirror* mirror);

}  // namespace ferry::preload
