// Communicators that mirror the program's MPI communicators.
#include <ferry/mpi.h>

#include "api/entry.hpp"
#include "bootstrap/mpi_bootstrap.hpp"
#include "bootstrap/mpi_library.hpp"

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_comm_from_mpi_handle(int mpi_comm, ferry_comm* comm) {
  return with_runtime("ferry_comm_from_mpi", [&](Runtime&) {
    required(comm, "comm") = nullptr;
    if (!mpi_is_running()) fail(FERRY_ERR_INVALID, "mpi_comm cannot be used before MPI_Init");
    MpiBootstrap group(MPI_Comm_f2c(mpi_comm));
    *comm = handle_of(&library.communicators->join_group(group, library.lock));
  });
}
