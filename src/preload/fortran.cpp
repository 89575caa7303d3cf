// The Fortran routines that an MPI library's own bindings would take straight to PMPI.
#include <type_traits>

#include "preload/mpi_api.hpp"

static_assert(std::is_same_v<MPI_Fint, int>, "lists of counts are passed on as they are");

// mpif.h and `use mpi` call the first name and `use mpi_f08` the second, whose handles are structs
// of one integer and whose ierror may be absent.
#define FERRY_FORTRAN_ROUTINE(name, ...)                                                          \
  extern "C" [[gnu::visibility("default"), gnu::alias("mpi_" #name "_")]] void mpi_##name##_f08_( \
      __VA_ARGS__) noexcept;                                                                      \
  extern "C" [[gnu::visibility("default")]] void mpi_##name##_(__VA_ARGS__) noexcept

namespace {

using Integer = const MPI_Fint*;

void give(MPI_Fint* ierror, int code) {
  if (ierror != nullptr) *ierror = code;
}

}  // namespace

// Defining these for every MPI also keeps the library in a program linked with --as-needed.
FERRY_FORTRAN_ROUTINE(init, MPI_Fint* ierror) { give(ierror, MPI_Init(nullptr, nullptr)); }

FERRY_FORTRAN_ROUTINE(init_thread, Integer required, MPI_Fint* provided, MPI_Fint* ierror) {
  give(ierror, MPI_Init_thread(nullptr, nullptr, *required, provided));
}

FERRY_FORTRAN_ROUTINE(comm_free, MPI_Fint* comm, MPI_Fint* ierror) {
  MPI_Comm freed = MPI_Comm_f2c(*comm);
  give(ierror, MPI_Comm_free(&freed));
  *comm = MPI_Comm_c2f(freed);
}

FERRY_FORTRAN_ROUTINE(barrier, Integer comm, MPI_Fint* ierror) {
  give(ierror, MPI_Barrier(MPI_Comm_f2c(*comm)));
}

// MPICH's routines that take a buffer call the C functions themselves.
#ifdef OPEN_MPI

// The common blocks whose addresses are Fortran's MPI_IN_PLACE and MPI_BOTTOM.
extern "C" [[gnu::weak, gnu::visibility("default")]] int mpi_fortran_in_place_, mpi_fortran_bottom_;

namespace {

void* c_buffer(void* buffer) {
  if (buffer == &mpi_fortran_in_place_) return MPI_IN_PLACE;
  return buffer == &mpi_fortran_bottom_ ? MPI_BOTTOM : buffer;
}

}  // namespace

FERRY_FORTRAN_ROUTINE(bcast, void* buffer, Integer count, Integer datatype, Integer root,
                      Integer comm, MPI_Fint* ierror) {
  give(ierror,
       MPI_Bcast(c_buffer(buffer), *count, MPI_Type_f2c(*datatype), *root, MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(scatter, void* sendbuf, Integer sendcount, Integer sendtype, void* recvbuf,
                      Integer recvcount, Integer recvtype, Integer root, Integer comm,
                      MPI_Fint* ierror) {
  give(ierror,
       MPI_Scatter(c_buffer(sendbuf), *sendcount, MPI_Type_f2c(*sendtype), c_buffer(recvbuf),
                   *recvcount, MPI_Type_f2c(*recvtype), *root, MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(scatterv, void* sendbuf, Integer sendcounts, Integer displs, Integer sendtype,
                      void* recvbuf, Integer recvcount, Integer recvtype, Integer root,
                      Integer comm, MPI_Fint* ierror) {
  give(ierror, MPI_Scatterv(c_buffer(sendbuf), sendcounts, displs, MPI_Type_f2c(*sendtype),
                            c_buffer(recvbuf), *recvcount, MPI_Type_f2c(*recvtype), *root,
                            MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(gather, void* sendbuf, Integer sendcount, Integer sendtype, void* recvbuf,
                      Integer recvcount, Integer recvtype, Integer root, Integer comm,
                      MPI_Fint* ierror) {
  give(ierror, MPI_Gather(c_buffer(sendbuf), *sendcount, MPI_Type_f2c(*sendtype), c_buffer(recvbuf),
                          *recvcount, MPI_Type_f2c(*recvtype), *root, MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(gatherv, void* sendbuf, Integer sendcount, Integer sendtype, void* recvbuf,
                      Integer recvcounts, Integer displs, Integer recvtype, Integer root,
                      Integer comm, MPI_Fint* ierror) {
  give(ierror,
       MPI_Gatherv(c_buffer(sendbuf), *sendcount, MPI_Type_f2c(*sendtype), c_buffer(recvbuf),
                   recvcounts, displs, MPI_Type_f2c(*recvtype), *root, MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(allgather, void* sendbuf, Integer sendcount, Integer sendtype, void* recvbuf,
                      Integer recvcount, Integer recvtype, Integer comm, MPI_Fint* ierror) {
  give(ierror,
       MPI_Allgather(c_buffer(sendbuf), *sendcount, MPI_Type_f2c(*sendtype), c_buffer(recvbuf),
                     *recvcount, MPI_Type_f2c(*recvtype), MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(allgatherv, void* sendbuf, Integer sendcount, Integer sendtype, void* recvbuf,
                      Integer recvcounts, Integer displs, Integer recvtype, Integer comm,
                      MPI_Fint* ierror) {
  give(ierror,
       MPI_Allgatherv(c_buffer(sendbuf), *sendcount, MPI_Type_f2c(*sendtype), c_buffer(recvbuf),
                      recvcounts, displs, MPI_Type_f2c(*recvtype), MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(alltoall, void* sendbuf, Integer sendcount, Integer sendtype, void* recvbuf,
                      Integer recvcount, Integer recvtype, Integer comm, MPI_Fint* ierror) {
  give(ierror,
       MPI_Alltoall(c_buffer(sendbuf), *sendcount, MPI_Type_f2c(*sendtype), c_buffer(recvbuf),
                    *recvcount, MPI_Type_f2c(*recvtype), MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(alltoallv, void* sendbuf, Integer sendcounts, Integer sdispls,
                      Integer sendtype, void* recvbuf, Integer recvcounts, Integer rdispls,
                      Integer recvtype, Integer comm, MPI_Fint* ierror) {
  give(ierror, MPI_Alltoallv(c_buffer(sendbuf), sendcounts, sdispls, MPI_Type_f2c(*sendtype),
                             c_buffer(recvbuf), recvcounts, rdispls, MPI_Type_f2c(*recvtype),
                             MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(reduce, void* sendbuf, void* recvbuf, Integer count, Integer datatype,
                      Integer op, Integer root, Integer comm, MPI_Fint* ierror) {
  give(ierror, MPI_Reduce(c_buffer(sendbuf), c_buffer(recvbuf), *count, MPI_Type_f2c(*datatype),
                          MPI_Op_f2c(*op), *root, MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(allreduce, void* sendbuf, void* recvbuf, Integer count, Integer datatype,
                      Integer op, Integer comm, MPI_Fint* ierror) {
  give(ierror, MPI_Allreduce(c_buffer(sendbuf), c_buffer(recvbuf), *count, MPI_Type_f2c(*datatype),
                             MPI_Op_f2c(*op), MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(reduce_scatter_block, void* sendbuf, void* recvbuf, Integer recvcount,
                      Integer datatype, Integer op, Integer comm, MPI_Fint* ierror) {
  give(ierror,
       MPI_Reduce_scatter_block(c_buffer(sendbuf), c_buffer(recvbuf), *recvcount,
                                MPI_Type_f2c(*datatype), MPI_Op_f2c(*op), MPI_Comm_f2c(*comm)));
}

FERRY_FORTRAN_ROUTINE(reduce_scatter, void* sendbuf, void* recvbuf, Integer recvcounts,
                      Integer datatype, Integer op, Integer comm, MPI_Fint* ierror) {
  give(ierror, MPI_Reduce_scatter(c_buffer(sendbuf), c_buffer(recvbuf), recvcounts,
                                  MPI_Type_f2c(*datatype), MPI_Op_f2c(*op), MPI_Comm_f2c(*comm)));
}

#endif

#undef FERRY_FORTRAN_ROUTINE
