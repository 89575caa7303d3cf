#pragma once

#include <mpi.h>

#include <memory>

#include "transport/network.hpp"

namespace ferry {

// Takes over `comm`, which must be Ferry's own and return its errors.
std::unique_ptr<Network> open_mpi_network(MPI_Comm comm);

}  // namespace ferry
