/* usage: preload-c [threads | moving | timeout | lost | fatal] */
#include <string.h>

#include "expect.h"

static void check_everything(void) {
  check_moving(MPI_COMM_WORLD);
  check_special_buffers();
  check_reducing(MPI_COMM_WORLD);
  check_operators();
  check_communicators();
  check_progress();
  check_errors();
  use_mpi_while_finalizing();
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  const int asked = strcmp(mode, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int level = -1;
  if (*mode == '\0') {
    MPI_Init(&argc, &argv);
  } else {
    MPI_Init_thread(&argc, &argv, asked, &level);
    EXPECT(level == asked);
  }
  MPI_Query_thread(&level);
  EXPECT(level == asked);
  const int rank = rank_in(MPI_COMM_WORLD);
  if (size_of(MPI_COMM_WORLD) > MOST_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);

  if (*mode == '\0') {
    check_everything();
  } else if (strcmp(mode, "threads") == 0) {
    check_threads();
  } else if (strcmp(mode, "moving") == 0) {
    check_moving(MPI_COMM_WORLD);
  } else if (strcmp(mode, "timeout") == 0) {
    check_timeout();
  } else if (strcmp(mode, "lost") == 0) {
    check_lost_rank();
  } else {
    EXPECT(strcmp(mode, "fatal") == 0);
    MPI_Bcast(&level, 1, MPI_INT, MOST_RANKS, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return verdict(rank);
}
