// The collectives that only move data. They pass bytes, so ranks may describe the same data with
// different datatypes, and no argument but the communicator decides who serves them.
#include "preload/operand.hpp"
#include "preload/serve.hpp"

namespace ferry::preload {
namespace {

constexpr Role broadcast_buffer{"buffer", "count", "", "", "datatype", &Mirror::output};

[[noreturn, gnu::cold]] void refuse_own_block(size_t sent_bytes, size_t received_bytes) {
  throw Refusal{sent_bytes > received_bytes ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                "this rank sends itself " + std::to_string(sent_bytes) + " bytes, but receives " +
                    std::to_string(received_bytes)};
}

[[gnu::always_inline]] inline void check_own_block(size_t sent_bytes, size_t received_bytes) {
  if (sent_bytes != received_bytes) [[unlikely]]
    refuse_own_block(sent_bytes, received_bytes);
}

// Runs `collective` on an input block, and fills `all` with every rank's.
template <typename All, typename Collective>
[[gnu::always_inline]] inline Route collect(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                            MPI_Datatype sendtype, const All& all,
                                            Collective collective) {
  const size_t bytes = all.bytes(m.rank);
  if (sendbuf == MPI_IN_PLACE) {
    all.pack(m.rank);
    m.conclude(collective(all.block(m.rank), bytes));
  } else {
    const Blocks own(m, sent, sendbuf, sendcount, sendtype);
    check_own_block(own.bytes(), bytes);
    own.pack();
    m.conclude(collective(own.data(), bytes));
  }
  all.unpack();
  return Route::ferry;
}

// Runs `collective` on an output block, which gets this rank's part of `all`.
template <typename All, typename Collective>
[[gnu::always_inline]] inline Route scatter_with(Mirror& m, const All& all, void* recvbuf,
                                                 MPI_Count recvcount, MPI_Datatype recvtype,
                                                 Collective collective) {
  const size_t bytes = all.bytes(m.rank);
  all.pack();
  if (recvbuf == MPI_IN_PLACE) {
    m.conclude(collective(all.block(m.rank), bytes));
  } else {
    const Blocks own(m, received, recvbuf, recvcount, recvtype);
    check_own_block(bytes, own.bytes());
    m.conclude(collective(own.data(), bytes));
    own.unpack();
  }
  return Route::ferry;
}

Route barrier(Mirror& m) {
  m.conclude(ferry_barrier(m.comm, nullptr));
  return Route::ferry;
}

[[gnu::always_inline]] inline Route bcast(Mirror& m, void* buffer, MPI_Count count,
                                          MPI_Datatype datatype, int root) {
  const bool is_root = m.check_root(root);
  const Blocks data(m, broadcast_buffer, buffer, count, datatype);
  if (is_root) data.pack();
  m.conclude(ferry_broadcast(m.comm, data.data(), data.bytes(), FERRY_BYTE, root, nullptr));
  if (!is_root) data.unpack();
  return Route::ferry;
}

[[gnu::always_inline]] inline Route scatter(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                            MPI_Datatype sendtype, void* recvbuf,
                                            MPI_Count recvcount, MPI_Datatype recvtype, int root) {
  if (m.check_root(root)) {
    const Blocks all(m, sent, sendbuf, sendcount, sendtype, m.size);
    return scatter_with(m, all, recvbuf, recvcount, recvtype, [&](void* out, size_t bytes) {
      return ferry_scatter(m.comm, all.data(), out, bytes, FERRY_BYTE, root, nullptr);
    });
  }
  const Blocks own(m, received, recvbuf, recvcount, recvtype);
  m.conclude(ferry_scatter(m.comm, nullptr, own.data(), own.bytes(), FERRY_BYTE, root, nullptr));
  own.unpack();
  return Route::ferry;
}

template <typename Count, typename Displacement>
Route scatterv(Mirror& m, const void* sendbuf, const Count* sendcounts, const Displacement* displs,
               MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
               int root) {
  if (m.check_root(root)) {
    const ListedBlocks all(m, sent, sendbuf, sendcounts, displs, sendtype);
    return scatter_with(m, all, recvbuf, recvcount, recvtype, [&](void* out, size_t bytes) {
      return ferry_scatterv(m.comm, all.data(), all.counts(), all.offsets(), out, bytes, FERRY_BYTE,
                            root, nullptr);
    });
  }
  const Blocks own(m, received, recvbuf, recvcount, recvtype);
  m.conclude(ferry_scatterv(m.comm, nullptr, nullptr, nullptr, own.data(), own.bytes(), FERRY_BYTE,
                            root, nullptr));
  own.unpack();
  return Route::ferry;
}

[[gnu::always_inline]] inline Route gather(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                           MPI_Datatype sendtype, void* recvbuf,
                                           MPI_Count recvcount, MPI_Datatype recvtype, int root) {
  if (m.check_root(root)) {
    const Blocks all(m, received, recvbuf, recvcount, recvtype, m.size);
    return collect(m, sendbuf, sendcount, sendtype, all, [&](const void* in, size_t bytes) {
      return ferry_gather(m.comm, in, all.data(), bytes, FERRY_BYTE, root, nullptr);
    });
  }
  const Blocks own(m, sent, sendbuf, sendcount, sendtype);
  own.pack();
  m.conclude(ferry_gather(m.comm, own.data(), nullptr, own.bytes(), FERRY_BYTE, root, nullptr));
  return Route::ferry;
}

template <typename Count, typename Displacement>
Route gatherv(Mirror& m, const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
              void* recvbuf, const Count* recvcounts, const Displacement* displs,
              MPI_Datatype recvtype, int root) {
  if (m.check_root(root)) {
    const ListedBlocks all(m, received, recvbuf, recvcounts, displs, recvtype);
    return collect(m, sendbuf, sendcount, sendtype, all, [&](const void* in, size_t bytes) {
      return ferry_gatherv(m.comm, in, bytes, all.data(), all.counts(), all.offsets(), FERRY_BYTE,
                           root, nullptr);
    });
  }
  const Blocks own(m, sent, sendbuf, sendcount, sendtype);
  own.pack();
  m.conclude(ferry_gatherv(m.comm, own.data(), own.bytes(), nullptr, nullptr, nullptr, FERRY_BYTE,
                           root, nullptr));
  return Route::ferry;
}

[[gnu::always_inline]] inline Route allgather(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                              MPI_Datatype sendtype, void* recvbuf,
                                              MPI_Count recvcount, MPI_Datatype recvtype) {
  const Blocks all(m, received, recvbuf, recvcount, recvtype, m.size);
  return collect(m, sendbuf, sendcount, sendtype, all, [&](const void* in, size_t bytes) {
    return ferry_all_gather(m.comm, in, all.data(), bytes, FERRY_BYTE, nullptr);
  });
}

template <typename Count, typename Displacement>
Route allgatherv(Mirror& m, const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                 void* recvbuf, const Count* recvcounts, const Displacement* displs,
                 MPI_Datatype recvtype) {
  const ListedBlocks all(m, received, recvbuf, recvcounts, displs, recvtype);
  return collect(m, sendbuf, sendcount, sendtype, all, [&](const void* in, size_t bytes) {
    return ferry_all_gatherv(m.comm, in, bytes, all.data(), all.counts(), all.offsets(), FERRY_BYTE,
                             nullptr);
  });
}

ferry_status all_to_all(const Mirror& m, const Blocks& in, const Blocks& out) {
  return ferry_all_to_all(m.comm, in.data(), out.data(), out.bytes(), FERRY_BYTE, nullptr);
}

ferry_status all_to_all(const Mirror& m, const ListedBlocks& in, const ListedBlocks& out) {
  return ferry_all_to_allv(m.comm, in.data(), in.counts(), in.offsets(), out.data(), out.counts(),
                           out.offsets(), FERRY_BYTE, nullptr);
}

template <typename All>
[[gnu::always_inline]] inline Route trade(Mirror& m, const All& in, const All& out) {
  check_own_block(in.bytes(m.rank), out.bytes(m.rank));
  in.pack();
  m.conclude(all_to_all(m, in, out));
  out.unpack();
  return Route::ferry;
}

[[gnu::always_inline]] inline Route alltoall(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                             MPI_Datatype sendtype, void* recvbuf,
                                             MPI_Count recvcount, MPI_Datatype recvtype) {
  const Blocks out(m, received, recvbuf, recvcount, recvtype, m.size);
  if (sendbuf == MPI_IN_PLACE) return trade(m, out, out);
  return trade(m, Blocks(m, sent, sendbuf, sendcount, sendtype, m.size), out);
}

template <typename Count, typename Displacement>
Route alltoallv(Mirror& m, const void* sendbuf, const Count* sendcounts,
                const Displacement* sdispls, MPI_Datatype sendtype, void* recvbuf,
                const Count* recvcounts, const Displacement* rdispls, MPI_Datatype recvtype) {
  const ListedBlocks out(m, received, recvbuf, recvcounts, rdispls, recvtype);
  if (sendbuf == MPI_IN_PLACE) return trade(m, out, out);
  return trade(m, ListedBlocks(m, sent, sendbuf, sendcounts, sdispls, sendtype), out);
}

}  // namespace
}  // namespace ferry::preload

using namespace ferry::preload;

int MPI_Barrier(MPI_Comm comm) { return serve<barrier>(MpiFunction::barrier, PMPI_Barrier, comm); }

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return serve<bcast>(MpiFunction::bcast, PMPI_Bcast, comm, buffer, count, datatype, root);
}

int MPI_Scatter(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return serve<scatter>(MpiFunction::scatter, PMPI_Scatter, comm, sendbuf, sendcount, sendtype,
                        recvbuf, recvcount, recvtype, root);
}

int MPI_Scatterv(const void* sendbuf, const int* sendcounts, const int* displs,
                 MPI_Datatype sendtype, void* recvbuf, int recvcount, MPI_Datatype recvtype,
                 int root, MPI_Comm comm) {
  return serve<scatterv<int, int>>(MpiFunction::scatterv, PMPI_Scatterv, comm, sendbuf, sendcounts,
                                   displs, sendtype, recvbuf, recvcount, recvtype, root);
}

int MPI_Gather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
               int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return serve<gather>(MpiFunction::gather, PMPI_Gather, comm, sendbuf, sendcount, sendtype,
                       recvbuf, recvcount, recvtype, root);
}

int MPI_Gatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                const int* recvcounts, const int* displs, MPI_Datatype recvtype, int root,
                MPI_Comm comm) {
  return serve<gatherv<int, int>>(MpiFunction::gatherv, PMPI_Gatherv, comm, sendbuf, sendcount,
                                  sendtype, recvbuf, recvcounts, displs, recvtype, root);
}

int MPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return serve<allgather>(MpiFunction::allgather, PMPI_Allgather, comm, sendbuf, sendcount,
                          sendtype, recvbuf, recvcount, recvtype);
}

int MPI_Allgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                   const int* recvcounts, const int* displs, MPI_Datatype recvtype, MPI_Comm comm) {
  return serve<allgatherv<int, int>>(MpiFunction::allgatherv, PMPI_Allgatherv, comm, sendbuf,
                                     sendcount, sendtype, recvbuf, recvcounts, displs, recvtype);
}

int MPI_Alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return serve<alltoall>(MpiFunction::alltoall, PMPI_Alltoall, comm, sendbuf, sendcount, sendtype,
                         recvbuf, recvcount, recvtype);
}

int MPI_Alltoallv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                  MPI_Datatype sendtype, void* recvbuf, const int* recvcounts, const int* rdispls,
                  MPI_Datatype recvtype, MPI_Comm comm) {
  return serve<alltoallv<int, int>>(MpiFunction::alltoallv, PMPI_Alltoallv, comm, sendbuf,
                                    sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls,
                                    recvtype);
}

// Some ranks may make a call with large counts and others without, so both forms must be served.
#if MPI_VERSION >= 4
int MPI_Bcast_c(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return serve<bcast>(MpiFunction::bcast, PMPI_Bcast_c, comm, buffer, count, datatype, root);
}

int MPI_Scatter_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                  MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return serve<scatter>(MpiFunction::scatter, PMPI_Scatter_c, comm, sendbuf, sendcount, sendtype,
                        recvbuf, recvcount, recvtype, root);
}

int MPI_Scatterv_c(const void* sendbuf, const MPI_Count* sendcounts, const MPI_Aint* displs,
                   MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                   int root, MPI_Comm comm) {
  return serve<scatterv<MPI_Count, MPI_Aint>>(MpiFunction::scatterv, PMPI_Scatterv_c, comm, sendbuf,
                                              sendcounts, displs, sendtype, recvbuf, recvcount,
                                              recvtype, root);
}

int MPI_Gather_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                 MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return serve<gather>(MpiFunction::gather, PMPI_Gather_c, comm, sendbuf, sendcount, sendtype,
                       recvbuf, recvcount, recvtype, root);
}

int MPI_Gatherv_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                  const MPI_Count* recvcounts, const MPI_Aint* displs, MPI_Datatype recvtype,
                  int root, MPI_Comm comm) {
  return serve<gatherv<MPI_Count, MPI_Aint>>(MpiFunction::gatherv, PMPI_Gatherv_c, comm, sendbuf,
                                             sendcount, sendtype, recvbuf, recvcounts, displs,
                                             recvtype, root);
}

int MPI_Allgather_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return serve<allgather>(MpiFunction::allgather, PMPI_Allgather_c, comm, sendbuf, sendcount,
                          sendtype, recvbuf, recvcount, recvtype);
}

int MPI_Allgatherv_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     const MPI_Count* recvcounts, const MPI_Aint* displs, MPI_Datatype recvtype,
                     MPI_Comm comm) {
  return serve<allgatherv<MPI_Count, MPI_Aint>>(MpiFunction::allgatherv, PMPI_Allgatherv_c, comm,
                                                sendbuf, sendcount, sendtype, recvbuf, recvcounts,
                                                displs, recvtype);
}

int MPI_Alltoall_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return serve<alltoall>(MpiFunction::alltoall, PMPI_Alltoall_c, comm, sendbuf, sendcount, sendtype,
                         recvbuf, recvcount, recvtype);
}

int MPI_Alltoallv_c(const void* sendbuf, const MPI_Count* sendcounts, const MPI_Aint* sdispls,
                    MPI_Datatype sendtype, void* recvbuf, const MPI_Count* recvcounts,
                    const MPI_Aint* rdispls, MPI_Datatype recvtype, MPI_Comm comm) {
  return serve<alltoallv<MPI_Count, MPI_Aint>>(MpiFunction::alltoallv, PMPI_Alltoallv_c, comm,
                                               sendbuf, sendcounts, sdispls, sendtype, recvbuf,
                                               recvcounts, rdispls, recvtype);
}
#endif
