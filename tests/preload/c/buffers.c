/* Arguments that MPI ignores, and buffers that are empty, constant, shared or MPI_BOTTOM. */
#include <stddef.h>

#include "expect.h"

static void ignored_arguments(int rank, int size) {
  static const int constant[MOST_RANKS] = {10, 11, 12, 13, 14, 15, 16, 17};
  const int ones[MOST_RANKS] = {1, 1, 1, 1, 1, 1, 1, 1};
  const int same[MOST_RANKS] = {3, 3, 3, 3, 3, 3, 3, 3};
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Datatype none = MPI_DATATYPE_NULL;
  int all[MOST_RANKS] = {0};
  int own = 0;
  if (rank == 0) {
    SERVED(MPI_Scatter(constant, 1, MPI_INT, MPI_IN_PLACE, -1, none, 0, world));
    SERVED(MPI_Gather(MPI_IN_PLACE, -1, none, all, 1, MPI_INT, 0, world));
    EXPECT(all[size - 1] == (size > 1 ? 9 + size : 0));
    SERVED(MPI_Scatterv(constant, ones, same, MPI_INT, &own, 1, MPI_INT, 0, world));
    SERVED(MPI_Reduce(MPI_IN_PLACE, &own, 1, MPI_INT, MPI_SUM, 0, world));
    EXPECT(own == 13 * size);
  } else {
    SERVED(MPI_Scatter(&own, -1, none, &own, 1, MPI_INT, 0, world));
    SERVED(MPI_Gather(&own, 1, MPI_INT, &own, -1, none, 0, world));
    SERVED(MPI_Scatterv(NULL, NULL, NULL, none, &own, 1, MPI_INT, 0, world));
    SERVED(MPI_Reduce(&own, &own, 1, MPI_INT, MPI_SUM, 0, world));
    EXPECT(own == 13);
  }
}

static void nothing_to_move(int rank) {
  const int zeros[MOST_RANKS] = {0};
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Datatype empty;
  MPI_Type_contiguous(0, MPI_INT, &empty);
  MPI_Type_commit(&empty);
  SERVED(MPI_Bcast(NULL, rank == 0 ? 5 : 0, rank == 0 ? empty : MPI_DOUBLE, 0, world));
  SERVED(MPI_Alltoall(NULL, 7, empty, NULL, 0, MPI_INT, world));
  SERVED(MPI_Alltoallv(NULL, zeros, zeros, empty, NULL, zeros, zeros, MPI_INT, world));
  SERVED(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_LAND, world));
  SERVED(MPI_Reduce_scatter(MPI_IN_PLACE, NULL, zeros, MPI_INT, MPI_SUM, world));
  MPI_Type_free(&empty);
}

/* The root names a variable on the stack and a static one; the others receive a struct. */
static void absolute_addresses(int rank) {
  static double far;
  struct {
    double first;
    int second;
  } near = {0, 0};
  const int lengths[] = {1, 1};
  const MPI_Datatype types[] = {MPI_DOUBLE, MPI_INT};
  MPI_Aint addresses[2];
  MPI_Datatype both;
  MPI_Get_address(&far, &addresses[0]);
  MPI_Get_address(&near.second, &addresses[1]);
  MPI_Type_create_struct(2, lengths, addresses, types, &both);
  MPI_Type_commit(&both);
  if (rank == 0) {
    far = 2.5, near.second = 7;
    SERVED(MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD));
  } else {
    SERVED(MPI_Bcast(&near, 1, MPI_DOUBLE_INT, 0, MPI_COMM_WORLD));
    EXPECT(near.first == 2.5 && near.second == 7);
    near.second = 0;
  }
  SERVED(MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD));
  EXPECT(far == 2.5 && near.second == 7);
  MPI_Type_free(&both);
}

static void pair_with_a_gap(int rank) {
  struct {
    short value, gap;
    int index;
  } pairs[2] = {{1, (short)rank, 2}, {3, (short)rank, 4}};
  if (rank != 0) pairs[1].value = 0, pairs[1].index = 0;
  SERVED(MPI_Bcast(pairs, 2, MPI_SHORT_INT, 0, MPI_COMM_WORLD));
  EXPECT(pairs[1].value == 3 && pairs[1].gap == rank && pairs[1].index == 4);
}

/* Sends each rank one element twice, out of the gaps of the array that receives. */
static void interleaved_and_repeating(int rank, int size) {
  int cells[MOST_RANKS][3];
  MPI_Datatype parts[2];
  MPI_Datatype rows[2];
  MPI_Type_vector(2, 1, 0, MPI_INT, &parts[0]);
  MPI_Type_vector(2, 1, 2, MPI_INT, &parts[1]);
  for (int i = 0; i < 2; ++i) {
    MPI_Type_create_resized(parts[i], 0, sizeof cells[0], &rows[i]);
    MPI_Type_commit(&rows[i]);
    MPI_Type_free(&parts[i]);
  }
  for (int r = 0; r < size; ++r) cells[r][1] = 10 * rank + r;
  SERVED(MPI_Alltoall(&cells[0][1], 1, rows[0], cells, 1, rows[1], MPI_COMM_WORLD));
  for (int r = 0; r < size; ++r) {
    EXPECT(cells[r][0] == 10 * r + rank && cells[r][2] == cells[r][0]);
    EXPECT(cells[r][1] == 10 * rank + r);
  }
  for (int i = 0; i < 2; ++i) MPI_Type_free(&rows[i]);
}

void check_special_buffers(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  const int size = size_of(MPI_COMM_WORLD);
  ignored_arguments(rank, size);
  nothing_to_move(rank);
  absolute_addresses(rank);
  pair_with_a_gap(rank);
  interleaved_and_repeating(rank, size);
}
