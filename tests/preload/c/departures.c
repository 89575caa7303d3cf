/* Programs that depart from the standard in ways that MPI libraries accept. */
#include <stddef.h>
#include <stdlib.h>

#include "expect.h"

enum { UNTOUCHED = -1 };
enum Call {
  SCATTERV,
  GATHERV,
  ALLTOALLV,
  ALLTOALLW,
  BCAST,
  SCATTER,
  GATHER,
  ALLGATHER,
  ALLGATHERV,
  ALLTOALL
};

#define WORLD MPI_COMM_WORLD

static int value(int from, int to, int i) { return (i * MOST_RANKS + from) * MOST_RANKS + to; }

/* Each block has `n` ints and room for `room`, an even number. They are received `step` ints apart.
 */
static void with_room_to_spare(enum Call call, int n, int room, int step) {
  const int rank = rank_in(WORLD);
  const int size = size_of(WORLD);
  const int is_spread = call != BCAST && call != SCATTER && call != SCATTERV;
  const int is_personal = call != BCAST && call != ALLGATHER && call != ALLGATHERV;
  const int total = size * room * step;
  int* in = malloc(sizeof(int) * (size_t)(size * n + total));
  int* out = in + (ptrdiff_t)size * n;
  int counts[MOST_RANKS], places[MOST_RANKS], rooms[MOST_RANKS], starts[MOST_RANKS],
      bytes[2][MOST_RANKS];
  MPI_Datatype strided, pair, types[2][MOST_RANKS];
  MPI_Type_create_resized(MPI_INT, 0, step * (MPI_Aint)sizeof(int), &strided);
  MPI_Type_contiguous(2, strided, &pair);
  MPI_Type_commit(&pair);
  for (int r = 0; r < size; ++r) {
    counts[r] = n, places[r] = r * n, rooms[r] = room / 2, starts[r] = r * room / 2;
    bytes[0][r] = 4 * r * n, bytes[1][r] = 4 * r * room * step, types[0][r] = MPI_INT,
    types[1][r] = pair;
    for (int i = 0; i < n; ++i) in[r * n + i] = value(rank, r, i);
  }
  for (int i = 0; i < total; ++i) out[i] = UNTOUCHED;

  if (call == SCATTERV)
    SERVED(MPI_Scatterv(in, counts, places, MPI_INT, out, room / 2, pair, 0, WORLD));
  if (call == GATHERV) SERVED(MPI_Gatherv(in, n, MPI_INT, out, rooms, starts, pair, 0, WORLD));
  if (call == ALLTOALLV)
    SERVED(MPI_Alltoallv(in, counts, places, MPI_INT, out, rooms, starts, pair, WORLD));
  if (call == ALLTOALLW)
    SERVED(MPI_Alltoallw(in, counts, bytes[0], types[0], out, rooms, bytes[1], types[1], WORLD));
  if (call == BCAST)
    SERVED(rank == 0 ? MPI_Bcast(in, n, MPI_INT, 0, WORLD)
                     : MPI_Bcast(out, room / 2, pair, 0, WORLD));
  if (call == SCATTER) SERVED(MPI_Scatter(in, n, MPI_INT, out, room / 2, pair, 0, WORLD));
  if (call == GATHER) SERVED(MPI_Gather(in, n, MPI_INT, out, room / 2, pair, 0, WORLD));
  if (call == ALLGATHER) SERVED(MPI_Allgather(in, n, MPI_INT, out, room / 2, pair, WORLD));
  if (call == ALLGATHERV) SERVED(MPI_Allgatherv(in, n, MPI_INT, out, rooms, starts, pair, WORLD));
  if (call == ALLTOALL) SERVED(MPI_Alltoall(in, n, MPI_INT, out, room / 2, pair, WORLD));

  const int receives = call == GATHER || call == GATHERV ? rank == 0 : call != BCAST || rank > 0;
  int wrong = 0;
  for (int at = 0; at < total; ++at) {
    const int from = at / step / room;
    const int i = at / step % room;
    const int is_filled = receives && at % step == 0 && i < n && (is_spread || from == 0);
    wrong += out[at] != (is_filled ? value(from, is_personal ? rank : 0, i) : UNTOUCHED);
  }
  EXPECT(wrong == 0);
  MPI_Type_free(&strided);
  MPI_Type_free(&pair);
  free(in);
}

static void with_all_kinds_of_room(enum Call last) {
  for (enum Call call = SCATTERV; call <= last; ++call) {
    for (int step = 1; step <= 2; ++step) {
      for (int again = 0; again < 3; ++again) with_room_to_spare(call, 3, 8, step);
      with_room_to_spare(call, 70001, call == ALLTOALLV ? 600000 : 80000, step);
    }
    if (call <= ALLTOALLW) with_room_to_spare(call, 0, 2, 1);
  }
}

/* Neighbouring blocks share a value, as the nodes on the edges of a mesh's parts do. */
static void with_shared_edges(int rank, int size) {
  int counts[MOST_RANKS], places[MOST_RANKS], bytes[MOST_RANKS], all[2 * MOST_RANKS + 1];
  MPI_Datatype types[MOST_RANKS];
  const int own[] = {2 * rank, 2 * rank + 1, 2 * rank + 2};
  const int zeros[MOST_RANKS] = {0};
  for (int r = 0; r < size; ++r)
    counts[r] = 3, places[r] = 2 * r, bytes[r] = 8 * r, types[r] = MPI_INT;
  for (int call = 0; call < 4; ++call) {
    for (int i = 0; i <= 2 * size; ++i) all[i] = UNTOUCHED;
    if (call == 0) SERVED(MPI_Gatherv(own, 3, MPI_INT, all, counts, places, MPI_INT, 0, WORLD));
    if (call == 1) SERVED(MPI_Allgatherv(own, 3, MPI_INT, all, counts, places, MPI_INT, WORLD));
    if (call == 2)
      SERVED(MPI_Alltoallv(own, counts, zeros, MPI_INT, all, counts, places, MPI_INT, WORLD));
    if (call == 3)
      SERVED(MPI_Alltoallw(own, counts, zeros, types, all, counts, bytes, types, WORLD));
    for (int i = 0; i <= 2 * size && (call > 0 || rank == 0); ++i) EXPECT(all[i] == i);
  }
}

/* The input is read as it was before the call. */
static void with_one_buffer(int rank, int size) {
  int counts[MOST_RANKS], places[MOST_RANKS], data[2 * MOST_RANKS + 1];
  for (int r = 0; r < size; ++r) counts[r] = 2, places[r] = 2 * r;
  for (int call = 0; call < 10; ++call) {
    int* out = data + call % 2;
    for (int i = 0; i <= 2 * size; ++i) data[i] = 100 * rank + i;
    if (call / 2 == 0) SERVED(MPI_Allreduce(data, out, 2, MPI_INT, MPI_MAX, WORLD));
    if (call / 2 == 1) SERVED(MPI_Scatter(data, 2, MPI_INT, out, 2, MPI_INT, size - 1, WORLD));
    if (call / 2 == 2) SERVED(MPI_Allgather(data, 2, MPI_INT, out, 2, MPI_INT, WORLD));
    if (call / 2 == 3) SERVED(MPI_Alltoall(data, 2, MPI_INT, out, 2, MPI_INT, WORLD));
    if (call / 2 == 4)
      SERVED(MPI_Alltoallv(data, counts, places, MPI_INT, out, counts, places, MPI_INT, WORLD));
    const int first = call / 2 == 0 || call / 2 == 2 ? 0 : 2 * rank;
    for (int i = 0; i < (call < 4 ? 2 : 2 * size); ++i)
      EXPECT(out[i] == 100 * (call < 4 ? size - 1 : i / 2) + first + i % 2);
  }
}

/* Only the even ranks are in place, and a block is longer than Ferry's segments. */
static void with_some_in_place(int rank, int size) {
  enum { N = 1100001 };
  int counts[MOST_RANKS], places[MOST_RANKS];
  int* in = malloc(sizeof(int) * 2 * N * (size_t)size);
  int* out = rank % 2 == 0 ? in : in + (ptrdiff_t)N * size;
  for (int r = 0; r < size; ++r) counts[r] = N, places[r] = r * N;
  for (int i = 0; i < N * size; ++i) in[i] = value(rank, i / N, i % N);
  SERVED(MPI_Alltoallv(in == out ? MPI_IN_PLACE : in, counts, places, MPI_INT, out, counts, places,
                       MPI_INT, WORLD));
  int wrong = 0;
  for (int i = 0; i < N * size; ++i) wrong += out[i] != value(i / N, rank, i % N);
  EXPECT(wrong == 0);
  free(in);
}

void check_listed_departures(void) {
  with_some_in_place(rank_in(WORLD), size_of(WORLD));
  with_all_kinds_of_room(ALLTOALLW);
  with_shared_edges(rank_in(WORLD), size_of(WORLD));
}

void check_departures(void) {
  const int rank = rank_in(WORLD);
  with_all_kinds_of_room(ALLTOALL);
  with_shared_edges(rank, size_of(WORLD));
  with_one_buffer(rank, size_of(WORLD));
  with_some_in_place(rank, size_of(WORLD));
  if (rank == 0) {
    SERVED(MPI_Bcast(NULL, 0, MPI_INT, 0, WORLD));
    SERVED(MPI_Reduce(NULL, NULL, 0, MPI_INT, MPI_SUM, 0, WORLD));
  }
  SERVED(MPI_Barrier(WORLD));

  MPI_Comm unused;
  MPI_Comm_dup(WORLD, &unused);
  if (rank == 0) LEFT_TO_MPI(MPI_Bcast(NULL, 0, MPI_INT, 0, unused));
  SERVED(MPI_Barrier(WORLD));
  MPI_Comm_free(&unused);
}
