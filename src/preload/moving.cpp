// The collectives that only move data. They pass bytes, so ranks may describe the same data with
// different datatypes, and no argument but the communicator decides who serves them.
#include <ferry/debug.h>

#include <cstring>

#include "preload/operand.hpp"
#include "preload/serve.hpp"

namespace ferry::preload {
namespace {

constexpr Role broadcast_buffer{"buffer", "count", "", "", "datatype", &Mirror::output};

[[noreturn, gnu::cold]] void refuse_own_block(size_t sent_bytes, size_t received_bytes) {
  throw Refusal{MPI_ERR_TRUNCATE, "this rank sends itself " + std::to_string(sent_bytes) +
                                      " bytes, but receives " + std::to_string(received_bytes)};
}

[[gnu::always_inline]] inline bool has_room_to_spare(Mirror& m, size_t sent_bytes,
                                                     size_t received_bytes) {
  if (sent_bytes == received_bytes) [[likely]]
    return false;
  if (sent_bytes > received_bytes) refuse_own_block(sent_bytes, received_bytes);
  m.departure = room_to_spare;
  return true;
}

// Ferry takes a buffer that is exactly the rank's own block of the other as being in place.
template <typename All>
[[gnu::always_inline]] inline void keep_apart(Mirror& m, const Role& role, Blocks& own,
                                              const All& all) {
  if (!all.overlaps(own.span())) [[likely]]
    return;
  m.departure = buffers_overlap;
  if (own.data() != all.block(m.rank)) own.set_apart(m, role);
}

// Runs `collective` on an input block, and fills `all` with every rank's.
template <typename All, typename Collective>
[[gnu::always_inline]] inline Handled collect(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                              MPI_Datatype sendtype, const All& all,
                                              Collective collective) {
  const size_t bytes = all.bytes(m.rank);
  if (sendbuf == MPI_IN_PLACE) {
    all.pack(m.rank);
    m.run(nullptr, nullptr, 0, [&] { return collective(all.block(m.rank), bytes); });
  } else if (Blocks own(m, sent, sendbuf, sendcount, sendtype);
             has_room_to_spare(m, own.bytes(), bytes)) {
    // As in MPI, the rest of the block goes as this rank's recvbuf has it.
    own.set_apart(m, sent);
    own.pack();
    all.pack(m.rank);
    m.input.packer.copy(Direction::unpack, type_of_bytes(), all.block(m.rank), own.bytes(),
                        own.data());
    m.run(nullptr, nullptr, 0, [&] { return collective(all.block(m.rank), bytes); });
  } else {
    keep_apart(m, sent, own, all);
    own.pack();
    m.run(all.block(0), own.data(), bytes, [&] { return collective(own.data(), bytes); });
  }
  all.unpack();
  return {Route::ferry, bytes};
}

// Runs `collective` on an output block, which gets this rank's part of `all`.
template <typename All, typename Collective>
[[gnu::always_inline]] inline Handled scatter_with(Mirror& m, const All& all, void* recvbuf,
                                                   MPI_Count recvcount, MPI_Datatype recvtype,
                                                   Collective collective) {
  const size_t bytes = all.bytes(m.rank);
  all.pack();
  if (recvbuf == MPI_IN_PLACE) {
    m.run(nullptr, nullptr, 0, [&] { return collective(all.block(m.rank), bytes); });
  } else {
    Blocks own(m, received, recvbuf, recvcount, recvtype);
    keep_apart(m, received, own, all);
    if (has_room_to_spare(m, bytes, own.bytes())) m.output.missing[m.rank] = own.bytes() - bytes;
    m.run(own.data(), all.block(0), bytes, [&] { return collective(own.data(), bytes); });
    own.unpack();
  }
  return {Route::ferry, bytes};
}

Handled barrier(Mirror& m, MPI_Comm /*comm*/) {
  if (m.size > 1) m.conclude(ferry_barrier(m.comm, nullptr));
  return {Route::ferry};
}

[[gnu::always_inline]] inline Handled bcast(Mirror& m, void* buffer, MPI_Count count,
                                            MPI_Datatype datatype, int root, MPI_Comm /*comm*/) {
  const bool is_root = m.check_root(root);
  const Blocks data(m, broadcast_buffer, buffer, count, datatype);
  if (data.bytes() == 0 || m.size == 1) return nothing_to_do;
  if (is_root) data.pack();
  m.conclude(ferry_broadcast(m.comm, data.data(), data.bytes(), FERRY_BYTE, root, nullptr));
  if (!is_root) data.unpack();
  return {Route::ferry, data.bytes()};
}

[[gnu::always_inline]] inline Handled scatter(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                              MPI_Datatype sendtype, void* recvbuf,
                                              MPI_Count recvcount, MPI_Datatype recvtype, int root,
                                              MPI_Comm /*comm*/) {
  if (m.check_root(root)) {
    const Blocks all(m, sent, sendbuf, sendcount, sendtype, m.size);
    if (all.bytes() == 0) return nothing_to_do;
    return scatter_with(m, all, recvbuf, recvcount, recvtype, [&](void* out, size_t bytes) {
      return ferry_scatter(m.comm, all.data(), out, bytes, FERRY_BYTE, root, nullptr);
    });
  }
  const Blocks own(m, received, recvbuf, recvcount, recvtype);
  if (own.bytes() == 0) return nothing_to_do;
  m.conclude(ferry_scatter(m.comm, nullptr, own.data(), own.bytes(), FERRY_BYTE, root, nullptr));
  own.unpack();
  return {Route::ferry, own.bytes()};
}

template <typename Count, typename Displacement>
Handled scatterv(Mirror& m, const void* sendbuf, const Count* sendcounts,
                 const Displacement* displs, MPI_Datatype sendtype, void* recvbuf,
                 MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm /*comm*/) {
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
  return {Route::ferry, own.bytes()};
}

[[gnu::always_inline]] inline Handled gather(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                             MPI_Datatype sendtype, void* recvbuf,
                                             MPI_Count recvcount, MPI_Datatype recvtype, int root,
                                             MPI_Comm /*comm*/) {
  if (m.check_root(root)) {
    const Blocks all(m, received, recvbuf, recvcount, recvtype, m.size);
    if (all.bytes() == 0) return nothing_to_do;
    return collect(m, sendbuf, sendcount, sendtype, all, [&](const void* in, size_t bytes) {
      return ferry_gather(m.comm, in, all.data(), bytes, FERRY_BYTE, root, nullptr);
    });
  }
  const Blocks own(m, sent, sendbuf, sendcount, sendtype);
  if (own.bytes() == 0) return nothing_to_do;
  own.pack();
  m.conclude(ferry_gather(m.comm, own.data(), nullptr, own.bytes(), FERRY_BYTE, root, nullptr));
  return {Route::ferry, own.bytes()};
}

template <typename Count, typename Displacement>
Handled gatherv(Mirror& m, const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                void* recvbuf, const Count* recvcounts, const Displacement* displs,
                MPI_Datatype recvtype, int root, MPI_Comm /*comm*/) {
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
  return {Route::ferry, own.bytes()};
}

[[gnu::always_inline]] inline Handled allgather(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                                MPI_Datatype sendtype, void* recvbuf,
                                                MPI_Count recvcount, MPI_Datatype recvtype,
                                                MPI_Comm /*comm*/) {
  const Blocks all(m, received, recvbuf, recvcount, recvtype, m.size);
  if (all.bytes() == 0) return nothing_to_do;
  return collect(m, sendbuf, sendcount, sendtype, all, [&](const void* in, size_t bytes) {
    return ferry_all_gather(m.comm, in, all.data(), bytes, FERRY_BYTE, nullptr);
  });
}

template <typename Count, typename Displacement>
Handled allgatherv(Mirror& m, const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                   void* recvbuf, const Count* recvcounts, const Displacement* displs,
                   MPI_Datatype recvtype, MPI_Comm /*comm*/) {
  const ListedBlocks all(m, received, recvbuf, recvcounts, displs, recvtype);
  if (all.total() == 0) return nothing_to_do;
  return collect(m, sendbuf, sendcount, sendtype, all, [&](const void* in, size_t bytes) {
    return ferry_all_gatherv(m.comm, in, bytes, all.data(), all.counts(), all.offsets(), FERRY_BYTE,
                             nullptr);
  });
}

// Packed blocks of `bytes` each, spread out to `room` each. The output's ends will not be unpacked.
[[gnu::cold]] std::byte* padded(Mirror& m, const std::byte* packed, size_t bytes, size_t room) {
  std::byte* blocks = m.unconverted.at_least(m.size * room);
  std::memset(blocks, 0, m.size * room);
  for (size_t rank = 0; rank < m.size; ++rank) {
    std::copy_n(packed + rank * bytes, bytes, blocks + rank * room);
    m.output.missing[rank] = room - bytes;
  }
  return blocks;
}

[[gnu::always_inline]] inline Handled alltoall(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                                               MPI_Datatype sendtype, void* recvbuf,
                                               MPI_Count recvcount, MPI_Datatype recvtype,
                                               MPI_Comm /*comm*/) {
  Blocks out(m, received, recvbuf, recvcount, recvtype, m.size);
  if (out.bytes() == 0) return nothing_to_do;
  const auto trade = [&](const std::byte* in) __attribute__((always_inline)) {
    m.run(out.data(), in, out.bytes(), [&] {
      return ferry_all_to_all(m.comm, in, out.data(), out.bytes(), FERRY_BYTE, nullptr);
    });
    out.unpack();
    return Handled{Route::ferry, out.total()};
  };
  if (sendbuf == MPI_IN_PLACE) {
    out.pack();
    return trade(out.data());
  }
  Blocks in(m, sent, sendbuf, sendcount, sendtype, m.size);
  const bool is_short = has_room_to_spare(m, in.bytes(), out.bytes());
  if (is_short || in.overlaps(out.span())) [[unlikely]] {
    in.set_apart(m, sent);
    is_short ? out.set_apart(m, received) : void(m.departure = buffers_overlap);
  }
  in.pack();
  return trade(is_short ? padded(m, in.data(), in.bytes(), out.bytes()) : in.data());
}

// Blocks that only interleave are within the standard.
bool share_a_byte(const Mirror& m, const ListedBlocks& in, const ListedBlocks& out) {
  for (size_t rank = 0; rank < m.size; ++rank) {
    if (out.overlaps(Span::of(in.block(rank), in.bytes(rank)))) return true;
  }
  return false;
}

template <typename Count, typename Displacement>
Handled alltoallv(Mirror& m, const void* sendbuf, const Count* sendcounts,
                  const Displacement* sdispls, MPI_Datatype sendtype, void* recvbuf,
                  const Count* recvcounts, const Displacement* rdispls, MPI_Datatype recvtype,
                  MPI_Comm /*comm*/) {
  ListedBlocks out(m, received, recvbuf, recvcounts, rdispls, recvtype);
  const auto trade = [&](const ListedBlocks& in) {
    in.pack();
    m.run(out.block(0), in.block(0), in.bytes(0), [&] {
      return ferry_all_to_allv(m.comm, in.data(), in.counts(), in.offsets(), out.data(),
                               out.counts(), out.offsets(), FERRY_BYTE, nullptr);
    });
    out.unpack();
    return Handled{Route::ferry, in.total()};
  };
  if (sendbuf == MPI_IN_PLACE) return trade(out);
  ListedBlocks in(m, sent, sendbuf, sendcounts, sdispls, sendtype);
  if (has_room_to_spare(m, in.bytes(m.rank), out.bytes(m.rank)))
    out.shorten(m.rank, in.bytes(m.rank));
  if (out.overlaps(in.span()) && in.overlaps(out.span())) {
    if (ferry_get_debug_level() != FERRY_DEBUG_OFF && share_a_byte(m, in, out))
      m.departure = buffers_overlap;
    in.set_apart();
  }
  return trade(in);
}

}  // namespace

void serve_moving(Core& core) {
  FERRY_SERVE_FORM(Barrier, usual, PMPI_Barrier, barrier);
  FERRY_SERVE(Bcast, bcast);
  FERRY_SERVE(Scatter, scatter);
  FERRY_SERVE(Scatterv, scatterv);
  FERRY_SERVE(Gather, gather);
  FERRY_SERVE(Gatherv, gatherv);
  FERRY_SERVE(Allgather, allgather);
  FERRY_SERVE(Allgatherv, allgatherv);
  FERRY_SERVE(Alltoall, alltoall);
  FERRY_SERVE(Alltoallv, alltoallv);
}

}  // namespace ferry::preload
