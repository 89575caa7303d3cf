// MPI_Alltoallw and the neighbourhood collectives, each as one batch of messages.
#include "preload/operand.hpp"
#include "preload/serve.hpp"

namespace ferry::preload {
namespace {

constexpr int alltoallw_tag = 0;
constexpr int first_neighbour_tag = 1;

// A block leaves by one side and arrives by the opposite one, even where both lead to the same
// rank.
Neighbours neighbours_in_grid(MPI_Comm comm) {
  Neighbours neighbours;
  int dimensions = 0;
  PMPI_Cartdim_get(comm, &dimensions);
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    int lower = 0;
    int higher = 0;
    PMPI_Cart_shift(comm, dimension, 1, &lower, &higher);
    const int downwards = first_neighbour_tag + 2 * dimension;
    neighbours.destinations.insert(neighbours.destinations.end(),
                                   {{lower, downwards}, {higher, downwards + 1}});
    neighbours.sources.insert(neighbours.sources.end(),
                              {{lower, downwards + 1}, {higher, downwards}});
  }
  return neighbours;
}

Neighbours neighbours_in_graph(MPI_Comm comm, int rank, bool is_distributed) {
  int in = 0;
  int out = 0;
  int weighted = 0;
  is_distributed ? PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted)
                 : PMPI_Graph_neighbors_count(comm, rank, &in);
  // One more, so that none is a null pointer.
  std::vector<int> sources(static_cast<size_t>(in) + 1);
  std::vector<int> destinations(static_cast<size_t>(out) + 1);
  if (is_distributed) {
    std::vector<int> weights(sources.size() + destinations.size());
    PMPI_Dist_graph_neighbors(comm, in, sources.data(), weights.data(), out, destinations.data(),
                              &weights[sources.size()]);
  } else {
    PMPI_Graph_neighbors(comm, rank, in, sources.data());
    destinations = sources;
  }
  const auto partners = [](const std::vector<int>& ranks) {
    std::vector<Batch::Partner> made;
    for (size_t i = 0; i + 1 < ranks.size(); ++i) made.push_back({ranks[i], first_neighbour_tag});
    return made;
  };
  return {partners(sources), partners(destinations)};
}

// `outgoing` and `incoming` give the block for the neighbour at an index.
template <typename Outgoing, typename Incoming>
Handled with_neighbours(Mirror& m, MPI_Comm comm, Outgoing outgoing, Incoming incoming) {
  if (!m.neighbours) {
    int kind = MPI_UNDEFINED;
    PMPI_Topo_test(comm, &kind);
    if (kind == MPI_UNDEFINED) return {Route::mpi};
    m.neighbours = kind == MPI_CART ? neighbours_in_grid(comm)
                                    : neighbours_in_graph(comm, static_cast<int>(m.rank),
                                                          kind == MPI_DIST_GRAPH);
  }
  const auto& [sources, destinations] = *m.neighbours;
  m.batch.clear();
  for (size_t i = 0; i < sources.size(); ++i)
    m.batch.add(FERRY_RECV, received, sources[i], incoming(i));
  for (size_t i = 0; i < destinations.size(); ++i)
    m.batch.add(FERRY_SEND, sent, destinations[i], outgoing(i));
  return {Route::ferry, m.batch.run(m, false)};
}

template <typename Value>
Value entry_of(const Value* list, size_t index, const char* name) {
  if (list == nullptr) refuse(MPI_ERR_ARG, name, "is NULL");
  return list[index];
}

// The four ways in which a call describes its blocks.
auto same_block(const void* buffer, MPI_Count count, MPI_Datatype type) {
  return [=](size_t) { return Batch::Block{buffer, count, type}; };
}

auto even_blocks(const void* buffer, MPI_Count count, MPI_Datatype type) {
  return [=](size_t i) {
    return Batch::Block{buffer, count, type, static_cast<MPI_Aint>(i * static_cast<size_t>(count)),
                        true};
  };
}

auto listed_blocks(const Role& role, const void* buffer, const auto* counts,
                   const auto* displacements, MPI_Datatype type) {
  return [=, &role](size_t i) {
    return Batch::Block{buffer, entry_of(counts, i, role.counts), type,
                        entry_of(displacements, i, role.displacements), true};
  };
}

auto typed_blocks(const Role& role, const void* buffer, const auto* counts,
                  const auto* displacements, const MPI_Datatype* types) {
  return [=, &role](size_t i) {
    return Batch::Block{buffer, entry_of(counts, i, role.counts), entry_of(types, i, role.type),
                        entry_of(displacements, i, role.displacements)};
  };
}

template <typename Count, typename Displacement>
Handled alltoallw(Mirror& m, const void* sendbuf, const Count* sendcounts,
                  const Displacement* sdispls, const MPI_Datatype* sendtypes, void* recvbuf,
                  const Count* recvcounts, const Displacement* rdispls,
                  const MPI_Datatype* recvtypes, MPI_Comm /*comm*/) {
  const bool in_place = sendbuf == MPI_IN_PLACE;
  const auto incoming = typed_blocks(received, recvbuf, recvcounts, rdispls, recvtypes);
  const auto outgoing =
      in_place ? incoming : typed_blocks(sent, sendbuf, sendcounts, sdispls, sendtypes);
  m.batch.clear();
  // Each rank starts with another partner.
  for (size_t distance = 1; distance <= m.size - (in_place ? 1 : 0); ++distance) {
    const size_t peer = (m.rank + distance) % m.size;
    m.batch.add(FERRY_RECV, received, {static_cast<int>(peer), alltoallw_tag}, incoming(peer));
    m.batch.add(FERRY_SEND, sent, {static_cast<int>(peer), alltoallw_tag}, outgoing(peer));
  }
  // A collective that no other call makes, so that a rank in another call is a mismatch, not a
  // hang.
  m.conclude(ferry_broadcast(m.comm, nullptr, 0, FERRY_BOOL, 0, nullptr));
  return {Route::ferry, m.batch.run(m, in_place)};
}

Handled neighbor_allgather(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                           MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                           MPI_Datatype recvtype, MPI_Comm comm) {
  return with_neighbours(m, comm, same_block(sendbuf, sendcount, sendtype),
                         even_blocks(recvbuf, recvcount, recvtype));
}

template <typename Count, typename Displacement>
Handled neighbor_allgatherv(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                            MPI_Datatype sendtype, void* recvbuf, const Count* recvcounts,
                            const Displacement* displs, MPI_Datatype recvtype, MPI_Comm comm) {
  return with_neighbours(m, comm, same_block(sendbuf, sendcount, sendtype),
                         listed_blocks(received, recvbuf, recvcounts, displs, recvtype));
}

Handled neighbor_alltoall(Mirror& m, const void* sendbuf, MPI_Count sendcount,
                          MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                          MPI_Datatype recvtype, MPI_Comm comm) {
  return with_neighbours(m, comm, even_blocks(sendbuf, sendcount, sendtype),
                         even_blocks(recvbuf, recvcount, recvtype));
}

template <typename Count, typename Displacement>
Handled neighbor_alltoallv(Mirror& m, const void* sendbuf, const Count* sendcounts,
                           const Displacement* sdispls, MPI_Datatype sendtype, void* recvbuf,
                           const Count* recvcounts, const Displacement* rdispls,
                           MPI_Datatype recvtype, MPI_Comm comm) {
  return with_neighbours(m, comm, listed_blocks(sent, sendbuf, sendcounts, sdispls, sendtype),
                         listed_blocks(received, recvbuf, recvcounts, rdispls, recvtype));
}

template <typename Count>
Handled neighbor_alltoallw(Mirror& m, const void* sendbuf, const Count* sendcounts,
                           const MPI_Aint* sdispls, const MPI_Datatype* sendtypes, void* recvbuf,
                           const Count* recvcounts, const MPI_Aint* rdispls,
                           const MPI_Datatype* recvtypes, MPI_Comm comm) {
  return with_neighbours(m, comm, typed_blocks(sent, sendbuf, sendcounts, sdispls, sendtypes),
                         typed_blocks(received, recvbuf, recvcounts, rdispls, recvtypes));
}

}  // namespace

void serve_exchanging(Core& core) {
  FERRY_SERVE(Alltoallw, alltoallw);
  FERRY_SERVE(Neighbor_allgather, neighbor_allgather);
  FERRY_SERVE(Neighbor_allgatherv, neighbor_allgatherv);
  FERRY_SERVE(Neighbor_alltoall, neighbor_alltoall);
  FERRY_SERVE(Neighbor_alltoallv, neighbor_alltoallv);
  FERRY_SERVE(Neighbor_alltoallw, neighbor_alltoallw);
}

}  // namespace ferry::preload
