#include "expect.h"

#include <stdio.h>

static int failures, served, left;

static void count(int* counter) { __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED); }

void expect_at(int holds, const char* what, const char* file, int line) {
  if (holds) return;
  count(&failures);
  if (failures < 20) fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
}

int count_served(int code) {
  count(&served);
  return code == MPI_SUCCESS;
}

int count_left(int code) {
  count(&left);
  return code == MPI_SUCCESS;
}

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

int verdict(int rank) {
  if (failures > 0) return 1;
  fprintf(stderr, "expects: %d served, %d left to MPI, on rank %d\n", served, left, rank);
  return 0;
}
