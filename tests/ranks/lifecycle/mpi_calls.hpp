// Counts the MPI calls that move data or wait for it, through MPI's profiling interface.
#pragma once

#include <cstdint>

namespace ranks {

uint64_t mpi_calls();

}  // namespace ranks
