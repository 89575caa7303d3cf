/* A plain MPI program that knows nothing of Ferry but which of its calls should be served. */
#ifndef EXPECT_H
#define EXPECT_H

#include <mpi.h>

enum { MOST_RANKS = 8 };

void expect_at(int holds, const char* what, const char* file, int line);
#define EXPECT(condition) expect_at(condition, #condition, __FILE__, __LINE__)

/* Both count the call, and give whether it succeeded. */
int count_served(int code);
int count_left(int code);
#define SERVED(call) expect_at(count_served(call), #call, __FILE__, __LINE__)
#define LEFT_TO_MPI(call) expect_at(count_left(call), #call, __FILE__, __LINE__)

int rank_in(MPI_Comm comm);
int size_of(MPI_Comm comm);

/* Prints the counts for tests/preload/served to compare, and gives the exit status. */
int verdict(int rank);

void check_moving(MPI_Comm comm);
void check_special_buffers(void);
void check_reducing(MPI_Comm comm);
void check_operators(void);
void check_communicators(void);
void check_progress(void);
void check_threads(void);
void use_mpi_while_finalizing(void);
void check_user_operators(void);
void check_exchanging(void);
void check_departures(void);
void check_listed_departures(void);
void start_session(void);
void check_sessions(void);
void end_session(void);
void check_errors(void);
void check_timeout(void);
void check_lost_rank(void);

#endif
