/* A session of MPI 4's that starts before MPI_Init, and ends after MPI_Finalize. */
#include "expect.h"

#if MPI_VERSION >= 4
static MPI_Session session;
static MPI_Comm everyone;

static int count_ranks(void) {
  int ranks = 1;
  EXPECT(MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, everyone) == MPI_SUCCESS);
  return ranks;
}

void start_session(void) {
  MPI_Group group;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "everyone", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &everyone);
  MPI_Group_free(&group);
  EXPECT(count_ranks() == size_of(everyone));
}

void check_sessions(void) {
  check_moving(everyone);
  check_moving(MPI_COMM_WORLD);
}

void end_session(void) {
  EXPECT(count_ranks() == size_of(everyone));
  MPI_Comm_free(&everyone);
  MPI_Session_finalize(&session);
}
#else
void start_session(void) {}
void check_sessions(void) { check_moving(MPI_COMM_WORLD); }
void end_session(void) {}
#endif
