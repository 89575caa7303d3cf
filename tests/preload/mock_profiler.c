/* Wraps a few calls as a PMPI profiler does, and counts the probes that reach MPI. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int starts, reductions, exchanges, probes;

int MPI_Init(int* argc, char*** argv) { return ++starts, PMPI_Init(argc, argv); }

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return ++starts, PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return ++reductions, PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void* recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status* status) {
  ++exchanges;
  return PMPI_Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype,
                       source, recvtag, comm, status);
}

int PMPI_Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  int (*next)(int, int, MPI_Comm, int*, MPI_Status*) = NULL;
  void* found = dlsym(RTLD_NEXT, "PMPI_Iprobe");
  memcpy(&next, &found, sizeof next);
  return ++probes, next(source, tag, comm, flag, status);
}

int MPI_Finalize(void) {
  (void)fprintf(stderr,
                "profiler: %d MPI_Init, %d MPI_Allreduce, %d MPI_Sendrecv, %d PMPI_Iprobe\n",
                starts, reductions, exchanges, probes);
  return PMPI_Finalize();
}
