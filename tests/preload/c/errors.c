/* Erroneous calls reach their own communicator's handler, once, with a fitting class. */
#include <stddef.h>
#include <stdlib.h>

#include "expect.h"

static MPI_Comm watched;
static int handled;

static void note_error(MPI_Comm* comm, int* code, ...) {
  EXPECT(*comm == watched && handled == MPI_SUCCESS);
  handled = *code;
}

static int class_of(int code) {
  int error_class = MPI_SUCCESS;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static int was_handled_as(int code, int error_class) {
  const int alike = class_of(code) == error_class && class_of(handled) == error_class;
  handled = MPI_SUCCESS;
  return alike;
}

#define FAILS(call, error_class) EXPECT(was_handled_as(call, error_class))

static MPI_Comm watch_new_comm(void) {
  MPI_Errhandler handler;
  MPI_Comm_dup(MPI_COMM_WORLD, &watched);
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm_set_errhandler(watched, handler);
  MPI_Errhandler_free(&handler);
  SERVED(MPI_Barrier(watched));
  return watched;
}

static void bad_arguments(MPI_Comm comm) {
  const int rank = rank_in(comm);
  const int negative[MOST_RANKS] = {-1};
  const int ones[MOST_RANKS] = {1, 1, 1, 1, 1, 1, 1, 1};
  int in[2 * MOST_RANKS] = {0};
  int out[2 * MOST_RANKS];
  MPI_Datatype uncommitted;
  MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted);

  FAILS(MPI_Bcast(in, 1, MPI_INT, size_of(comm), comm), MPI_ERR_ROOT);
  FAILS(MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, -1, comm), MPI_ERR_ROOT);
  FAILS(MPI_Bcast(in, -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
  FAILS(MPI_Allreduce(in, out, -1, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
  FAILS(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
  FAILS(MPI_Allgatherv(in, 1, MPI_INT, out, negative, ones, MPI_INT, comm), MPI_ERR_COUNT);
  FAILS(MPI_Allgatherv(in, 1, MPI_INT, out, ones, NULL, MPI_INT, comm), MPI_ERR_ARG);
  FAILS(MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, comm), MPI_ERR_TYPE);
  FAILS(MPI_Bcast(in, 1, uncommitted, 0, comm), MPI_ERR_TYPE);
  FAILS(MPI_Bcast(NULL, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
  FAILS(MPI_Alltoall(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm), MPI_ERR_BUFFER);
  FAILS(MPI_Allgather(in, 2, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_TRUNCATE);
  if (rank > 0) FAILS(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 0, comm), MPI_ERR_BUFFER);
#if MPI_VERSION >= 4
  FAILS(MPI_Bcast_c(in, (MPI_Count)1 << 62, MPI_INT, 0, comm), MPI_ERR_COUNT);
#endif
  /* MPI finds this one itself. MPICH 5 returns success once a handler has returned. */
  count_left(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_BAND, comm));
  FAILS(handled, MPI_ERR_OP);

  MPI_Type_commit(&uncommitted);
  SERVED(MPI_Bcast(in, 1, uncommitted, 0, comm));
  MPI_Type_free(&uncommitted);
}

/* For several ranks. Neither a block that is too long nor another call may hang. */
static void disagreements(int rank) {
  const int counts[MOST_RANKS] = {2, 1, 1, 1, 1, 1, 1, 1};
  const int ones[MOST_RANKS] = {1, 1, 1, 1, 1, 1, 1, 1};
  const int zeros[MOST_RANKS] = {0};
  const int places[MOST_RANKS] = {0, 8, 16, 24, 32, 40, 48, 56};
  const int in[2] = {0};
  int out[2 * MOST_RANKS];
  MPI_Datatype types[MOST_RANKS];
  for (int r = 0; r < MOST_RANKS; ++r) types[r] = MPI_INT;
  MPI_Comm comm = watch_new_comm();
  const int code =
      MPI_Alltoallw(in, rank == 1 ? counts : ones, zeros, types, out, ones, places, types, comm);
  rank == 0 ? FAILS(code, MPI_ERR_TRUNCATE) : SERVED(code);
  PMPI_Barrier(comm);
  FAILS(rank == 0 ? MPI_Alltoallw(in, ones, zeros, types, out, ones, places, types, comm)
                  : MPI_Barrier(comm),
        MPI_ERR_NOT_SAME);
  MPI_Comm_free(&comm);
}

void check_errors(void) {
  int values[2] = {0};
  MPI_Comm comm = watch_new_comm();
  bad_arguments(comm);
  PMPI_Barrier(comm); /* a mismatch also fails a rank that is still in an earlier call */
  if (size_of(comm) > 1) {
    const int count = rank_in(comm) == 1 ? 2 : 1;
    FAILS(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_LOR, comm), MPI_ERR_NOT_SAME);
  }
  MPI_Comm_free(&comm);
  if (size_of(MPI_COMM_WORLD) > 1) disagreements(rank_in(MPI_COMM_WORLD));
  SERVED(MPI_Barrier(MPI_COMM_WORLD));
}

/* For two ranks and a short FERRY_TIMEOUT. Rank 1 stays away until rank 0 has given up. */
void check_timeout(void) {
  MPI_Comm comm = watch_new_comm();
  if (rank_in(comm) == 0) FAILS(MPI_Barrier(comm), MPI_ERR_OTHER);
  PMPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm_free(&comm);
}

/* For two ranks, under a launcher that outlives one. Neither can call MPI_Finalize. */
void check_lost_rank(void) {
  MPI_Comm comm = watch_new_comm();
  PMPI_Barrier(comm);
  if (rank_in(comm) == 0) {
#ifdef MPI_ERR_PROC_ABORTED
    FAILS(MPI_Barrier(comm), MPI_ERR_PROC_ABORTED);
#else
    FAILS(MPI_Barrier(comm), MPI_ERR_OTHER);
#endif
    verdict(0);
  }
  _Exit(0);
}
