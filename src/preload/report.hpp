// Counts calls for FERRY_MPI_REPORT.
#pragma once

#include <cstdint>

namespace ferry::preload {

enum class MpiFunction : uint8_t {
  barrier,
  bcast,
  scatter,
  scatterv,
  gather,
  gatherv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  reduce,
  allreduce,
  reduce_scatter,
  reduce_scatter_block,
};

enum class Route : bool { mpi, ferry };

// Without "MPI_".
const char* name_of(MpiFunction call);

extern bool reporting;

void start_report();
[[gnu::cold]] void count_call(MpiFunction call, Route route);
void print_report();

}  // namespace ferry::preload
