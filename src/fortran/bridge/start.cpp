// The calls of start.f90 and mpi.f90.
#include <ferry/mpi.h>

#include "packed_sections.hpp"

namespace ferry::fortran {

FERRY_FORTRAN void ferry_f_init(ferry_comm* world, int* ierr) { conclude(ferry_init(world), ierr); }

FERRY_FORTRAN void ferry_f_init_with_options(const ferry_options* options, ferry_comm* world,
                                             int* ierr) {
  conclude(ferry_init_with_options(options, world), ierr);
}

FERRY_FORTRAN void ferry_f_init_url(Descriptor url, const int* rank, const int* size,
                                    const ferry_options* options, ferry_comm* world, int* ierr) {
  guarded("ferry_init_url", ierr, [&] {
    check(ferry_init_url(string_of(url).c_str(), value_or<int>(rank, FERRY_DETECT),
                         value_or<int>(size, FERRY_DETECT), options, world));
  });
}

FERRY_FORTRAN void ferry_f_init_mpi(int mpi_comm, const ferry_options* options, ferry_comm* world,
                                    int* ierr) {
  conclude(ferry_init_mpi_handle(mpi_comm, options, world), ierr);
}

FERRY_FORTRAN void ferry_f_finalize(int* ierr) {
  guarded("ferry_finalize", ierr, [] {
    const ferry_status status = ferry_finalize();
    if (status != FERRY_ERR_INVALID) end_packing(status != FERRY_ERR_TIMEOUT);
    check(status);
  });
}

FERRY_FORTRAN void ferry_f_comm_from_mpi(int mpi_comm, ferry_comm* comm, int* ierr) {
  conclude(ferry_comm_from_mpi_handle(mpi_comm, comm), ierr);
}

FERRY_FORTRAN int ferry_f_peer_from_mpi(int mpi_peer) { return ferry_peer_from_mpi(mpi_peer); }

}  // namespace ferry::fortran
