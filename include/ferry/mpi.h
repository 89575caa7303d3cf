/* Ferry inside a program that already uses MPI. See ferry_init(3). */
#ifndef FERRY_MPI_H
#define FERRY_MPI_H

#include <ferry.h>
#include <ferry/start.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As ferry_init_mpi, from a Fortran handle: MPI_Comm's own type differs between MPI libraries. */
FERRY_API ferry_status ferry_init_mpi_handle(int mpi_comm, const ferry_options *options,
                                             ferry_comm *world);

/* In place of ferry_init. Only mpi_comm's ranks take part. options may be NULL. */
static inline ferry_status ferry_init_mpi(MPI_Comm mpi_comm, const ferry_options *options,
                                          ferry_comm *world) {
  return ferry_init_mpi_handle(MPI_Comm_c2f(mpi_comm), options, world);
}

/* As ferry_comm_from_mpi, from a Fortran handle. */
FERRY_API ferry_status ferry_comm_from_mpi_handle(int mpi_comm, ferry_comm *comm);

/* Collective over mpi_comm alone: a communicator of the same ranks in the same order, with the
 * world's stream and deadline. UNSUPPORTED on all of them unless all are in one Ferry world. */
static inline ferry_status ferry_comm_from_mpi(MPI_Comm mpi_comm, ferry_comm *comm) {
  return ferry_comm_from_mpi_handle(MPI_Comm_c2f(mpi_comm), comm);
}

/* Turns MPI_PROC_NULL and MPI_ANY_SOURCE, such as MPI_Cart_shift gives, into Ferry's values. */
static inline int ferry_peer_from_mpi(int mpi_peer) {
  if (mpi_peer == MPI_PROC_NULL) return FERRY_NO_PEER;
  return mpi_peer == MPI_ANY_SOURCE ? FERRY_ANY_SOURCE : mpi_peer;
}

#ifdef __cplusplus
}
#endif

#endif
