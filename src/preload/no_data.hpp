// Tells from one rank's arguments that no rank has data in a call. Some ranks may skip such a call,
// so it must not be the one that gives its communicator a mirror.
#pragma once

#include <mpi.h>

#include <tuple>

#include "preload/functions.hpp"

namespace ferry::preload {

inline bool is_empty(MPI_Count count, MPI_Datatype type) {
  MPI_Count size = 1;
  if (count > 0 && type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
  return count == 0 || size == 0;
}

template <MpiFunction Call, typename... Arguments>
[[gnu::cold]] bool has_no_data(Arguments... arguments) {
  using enum MpiFunction;
  const std::tuple all(arguments...);
  if constexpr (Call == Bcast) {
    return is_empty(get<1>(all), get<2>(all));
  } else if constexpr (Call == Reduce || Call == Allreduce || Call == Scan || Call == Exscan ||
                       Call == Reduce_scatter_block) {
    return is_empty(get<2>(all), get<3>(all));
  } else if constexpr (Call == Allgather || Call == Alltoall) {
    return is_empty(get<4>(all), get<5>(all));
  } else if constexpr (Call == Scatter || Call == Gather) {
    int is_inter = 1;
    int rank = 0;
    if (get<7>(all) != MPI_COMM_NULL) PMPI_Comm_test_inter(get<7>(all), &is_inter);
    if (is_inter != 0) return false;
    PMPI_Comm_rank(get<7>(all), &rank);
    // The root's other side may be in place.
    return (rank == get<6>(all)) == (Call == Scatter) ? is_empty(get<1>(all), get<2>(all))
                                                      : is_empty(get<4>(all), get<5>(all));
  } else {
    return false;
  }
}

}  // namespace ferry::preload
