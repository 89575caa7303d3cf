/* usage: preload-c [threads | moving | departures | listed-departures | sessions | late | pending |
 *                   timeout | lost | fatal] */
#include <poll.h>
#include <string.h>

#include "expect.h"

static void check_everything(void) {
  check_moving(MPI_COMM_WORLD);
  check_special_buffers();
  check_reducing(MPI_COMM_WORLD);
  check_operators();
  check_user_operators();
  check_exchanging();
  check_departures();
  check_communicators();
  check_progress();
  check_errors();
  use_mpi_while_finalizing();
}

/* For two ranks, of which the second is late now and then. */
static void come_late(int rank) {
  int values[3] = {0};
  MPI_Sendrecv(values, 3, MPI_INT, 1 - rank, 0, &(int[3]){0}, 3, MPI_INT, 1 - rank, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 3000; ++i) {
    if (rank == 1 && i % 1000 == 0) poll(NULL, 0, 100);
    SERVED(MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
  }
}

static void compute_with_a_receive_pending(void) {
  int value = 0;
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  for (int i = 0; i < 50; ++i) {
    poll(NULL, 0, 1);
    SERVED(MPI_Barrier(MPI_COMM_WORLD));
  }
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  const int asked = strcmp(mode, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  const int has_session = strcmp(mode, "sessions") == 0;
  int level = -1;
  if (has_session) start_session();
  if (*mode == '\0' || has_session) {
    MPI_Init(&argc, &argv);
  } else {
    MPI_Init_thread(&argc, &argv, asked, &level);
    EXPECT(level == asked);
  }
  MPI_Query_thread(&level);
  EXPECT(level == asked || has_session);
  const int rank = rank_in(MPI_COMM_WORLD);
  if (size_of(MPI_COMM_WORLD) > MOST_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);

  if (*mode == '\0') {
    check_everything();
  } else if (strcmp(mode, "threads") == 0) {
    check_threads();
    use_mpi_while_finalizing();
  } else if (strcmp(mode, "moving") == 0) {
    check_moving(MPI_COMM_WORLD);
  } else if (strcmp(mode, "departures") == 0) {
    check_departures();
  } else if (strcmp(mode, "listed-departures") == 0) {
    check_listed_departures();
  } else if (has_session) {
    check_sessions();
  } else if (strcmp(mode, "late") == 0) {
    come_late(rank);
  } else if (strcmp(mode, "pending") == 0) {
    compute_with_a_receive_pending();
  } else if (strcmp(mode, "timeout") == 0) {
    check_timeout();
  } else if (strcmp(mode, "lost") == 0) {
    check_lost_rank();
  } else {
    EXPECT(strcmp(mode, "fatal") == 0);
    MPI_Bcast(&level, 1, MPI_INT, MOST_RANKS, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  if (has_session) end_session();
  return verdict(rank);
}
