#include "mpi_calls.hpp"

#pragma GCC visibility push(default)
#include <mpi.h>
#pragma GCC visibility pop

#include <atomic>

namespace {

std::atomic<uint64_t> calls = 0;

int counted(int result) {
  ++calls;
  return result;
}

}  // namespace

uint64_t ranks::mpi_calls() { return calls; }

int MPI_Send(const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
  return counted(PMPI_Send(buffer, count, type, peer, tag, comm));
}

int MPI_Isend(const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return counted(PMPI_Isend(buffer, count, type, peer, tag, comm, request));
}

int MPI_Recv(void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
             MPI_Status* status) {
  return counted(PMPI_Recv(buffer, count, type, peer, tag, comm, status));
}

int MPI_Iprobe(int peer, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
  return counted(PMPI_Iprobe(peer, tag, comm, found, status));
}

int MPI_Test(MPI_Request* request, int* done, MPI_Status* status) {
  return counted(PMPI_Test(request, done, status));
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  return counted(PMPI_Wait(request, status));
}

int MPI_Barrier(MPI_Comm comm) { return counted(PMPI_Barrier(comm)); }

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return counted(PMPI_Bcast(buffer, count, type, root, comm));
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  return counted(PMPI_Allreduce(in, out, count, type, op, comm));
}

int MPI_Allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                  MPI_Datatype out_type, MPI_Comm comm) {
  return counted(PMPI_Allgather(in, in_count, in_type, out, out_count, out_type, comm));
}

int MPI_Alltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm) {
  return counted(PMPI_Alltoall(in, in_count, in_type, out, out_count, out_type, comm));
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* child) {
  return counted(PMPI_Comm_split(comm, color, key, child));
}
