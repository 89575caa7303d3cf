/* MPI_Alltoallw and the neighbourhood collectives. */
#include <stdlib.h>
#include <string.h>

#include "expect.h"

enum { ROOM = 1 << 20, SIDES = 2 * MOST_RANKS };

static int *in, *out, *wanted;

static void fill(int rank) {
  for (int i = 0; i < ROOM; ++i) in[i] = 16 * i + rank, out[i] = wanted[i] = -in[i];
}

/* The arguments name the output `result`. */
#define AGREES_WITH_MPI(call, ...)                        \
  do {                                                    \
    int* result = out;                                    \
    SERVED(MPI_##call(__VA_ARGS__));                      \
    result = wanted;                                      \
    PMPI_##call(__VA_ARGS__);                             \
    EXPECT(memcmp(out, wanted, ROOM * sizeof *out) == 0); \
  } while (0)

/* `ints` of them, a multiple of 12, within twice that many. Gives the count to go with it. */
static int make_type(int kind, int ints, MPI_Datatype* type) {
  const int sizes[] = {ints / 12 + 1, 3, 7};
  const int extents[] = {ints / 12, 2, 6};
  const int starts[] = {1, 1, 0};
  const int lengths[] = {1, 2};
  const int places[] = {3, 0};
  int count = 1;
  switch (ints > 0 ? kind % 5 : 0) {
    case 0: MPI_Type_dup(MPI_INT, type), count = ints; break;
    case 1: MPI_Type_vector(ints / 3, 3, 4, MPI_INT, type); break;
    case 2: MPI_Type_create_subarray(3, sizes, extents, starts, MPI_ORDER_C, MPI_INT, type); break;
    case 3: MPI_Type_indexed(2, lengths, places, MPI_INT, type), count = ints / 3; break;
    default: MPI_Type_vector(2, ints / 2, ints - 5, MPI_INT, type);
  }
  MPI_Type_commit(type);
  return count;
}

static void alltoallw(int round, int rank, int size) {
  const int lengths[] = {24, 0, 600, 9000, 48000};
  int counts[2][MOST_RANKS], places[MOST_RANKS];
  MPI_Datatype types[2][MOST_RANKS];
  for (int peer = 0; peer < size; ++peer) {
    const int ints = lengths[(round + rank + peer) % 5];
    for (int side = 0; side < 2; ++side)
      counts[side][peer] =
          make_type(round / (1 + 2 * side) + rank + 2 * peer, ints, &types[side][peer]);
    places[peer] = (size - 1 - peer) * (ROOM / MOST_RANKS) * (int)sizeof(int);
  }
  fill(rank);
  AGREES_WITH_MPI(Alltoallw, round % 4 == 3 ? MPI_IN_PLACE : in, counts[0], places, types[0],
                  result, counts[1], places, types[1], MPI_COMM_WORLD);
  for (int i = 0; i < 2 * size; ++i) MPI_Type_free(&types[i % 2][i / 2]);
}

static void with_neighbours(MPI_Comm comm, int ints) {
  int counts[SIDES], places[SIDES], ones[SIDES];
  MPI_Aint addresses[SIDES];
  MPI_Datatype types[SIDES], plain[SIDES];
  for (int i = 0; i < SIDES; ++i) {
    counts[i] = ints, places[i] = 3 * ints * (SIDES - 1 - i),
    addresses[i] = places[i] * (MPI_Aint)sizeof(int);
    ones[i] = make_type(i + 1, ints, &types[i]), plain[i] = MPI_INT;
  }
  fill(rank_in(comm));
  AGREES_WITH_MPI(Neighbor_allgather, in, ints, MPI_INT, result, ones[0], types[0], comm);
  AGREES_WITH_MPI(Neighbor_allgatherv, in + 1, ones[1], types[1], result, counts, places, MPI_INT,
                  comm);
  AGREES_WITH_MPI(Neighbor_alltoall, in, ones[2], types[2], result, ints, MPI_INT, comm);
  AGREES_WITH_MPI(Neighbor_alltoallv, in, counts, places, MPI_INT, result, counts, places, MPI_INT,
                  comm);
  AGREES_WITH_MPI(Neighbor_alltoallw, in, counts, addresses, plain, result, ones, addresses, types,
                  comm);
  for (int i = 0; i < SIDES; ++i) MPI_Type_free(&types[i]);
  MPI_Comm_free(&comm);
}

/* Both sides lead to the same rank, or to this one. MPIs have differed here; this is MPI 4.1's
 * rule. */
static void in_a_narrow_ring(int rank, int size) {
  const int extents[] = {size, 1};
  const int periodic[] = {1, 1};
  const int own[] = {4 * rank, 4 * rank + 1, 4 * rank + 2, 4 * rank + 3};
  int got[4];
  MPI_Comm ring;
  MPI_Cart_create(MPI_COMM_WORLD, 2, extents, periodic, 0, &ring);
  SERVED(MPI_Neighbor_alltoall(own, 1, MPI_INT, got, 1, MPI_INT, ring));
  EXPECT(got[0] == 4 * ((rank + size - 1) % size) + 1 && got[1] == 4 * ((rank + 1) % size));
  EXPECT(got[2] == own[3] && got[3] == own[2]);
  MPI_Comm_free(&ring);
}

static void in_each_topology(int rank, int size, int ints) {
  const int extents[] = {1, size};
  const int periodic[] = {0, size > 2};
  const int sources[] = {(rank + size - 1) % size};
  const int destinations[] = {(rank + 1) % size};
  int ends[MOST_RANKS], edges[MOST_RANKS * MOST_RANKS];
  for (int r = 0; r < size; ++r) ends[r] = (r + 1) * size;
  for (int i = 0; i < size * size; ++i) edges[i] = (i / size + i) % size;
  MPI_Comm comm;
  MPI_Cart_create(MPI_COMM_WORLD, 2, extents, periodic, 0, &comm);
  with_neighbours(comm, ints);
  MPI_Graph_create(MPI_COMM_WORLD, size, ends, edges, 0, &comm);
  with_neighbours(comm, ints);
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, sources, ends, 1, destinations, ends,
                                 MPI_INFO_NULL, 0, &comm);
  with_neighbours(comm, ints);
}

void check_exchanging(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  const int size = size_of(MPI_COMM_WORLD);
  in = malloc(ROOM * sizeof *in * 3), out = in + ROOM, wanted = out + ROOM;
  for (int round = 0; round < 15; ++round) alltoallw(round, rank, size);
  in_a_narrow_ring(rank, size);
  in_each_topology(rank, size, 24);
  in_each_topology(rank, size, 12000);
  free(in);
}
