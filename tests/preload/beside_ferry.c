/* A program that uses libferry.so itself, under libferry_mpi.so. Needs three ranks. */
#include <ferry/mpi.h>
#include <stddef.h>
#include <string.h>

#include "c/expect.h"

static void sum_with_both(MPI_Comm mpi_comm, ferry_comm comm, int expected) {
  int by_ferry = rank_in(MPI_COMM_WORLD);
  int by_mpi = by_ferry;
  ferry_request request = NULL;
  EXPECT(ferry_rank(comm) == rank_in(mpi_comm));
  EXPECT(ferry_all_reduce(comm, &by_ferry, &by_ferry, 1, FERRY_INT32, FERRY_SUM, &request) ==
         FERRY_OK);
  SERVED(MPI_Allreduce(MPI_IN_PLACE, &by_mpi, 1, MPI_INT, MPI_SUM, mpi_comm));
  EXPECT(ferry_wait(&request) == FERRY_OK);
  EXPECT(by_ferry == expected && by_mpi == expected);
}

static MPI_Comm even_or_odd_reversed(void) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) % 2, -rank_in(MPI_COMM_WORLD), &half);
  return half;
}

/* ferry_init starts MPI, and ferry_finalize ends it. */
static int ferry_outside(void) {
  ferry_comm world = NULL;
  ferry_comm mirror = NULL;
  EXPECT(ferry_init(&world) == FERRY_OK);
  const int rank = rank_in(MPI_COMM_WORLD);
  sum_with_both(MPI_COMM_WORLD, world, 3);
  MPI_Comm half = even_or_odd_reversed();
  EXPECT(ferry_comm_from_mpi(half, &mirror) == FERRY_OK);
  sum_with_both(half, mirror, rank == 1 ? 1 : 2);
  MPI_Comm_free(&half);
  EXPECT(ferry_finalize() == FERRY_OK);
  return verdict(rank);
}

/* Each half has a Ferry of its own, which ends before MPI does. */
static int ferry_inside(void) {
  ferry_comm own = NULL;
  ferry_comm mirror = NULL;
  MPI_Init(NULL, NULL);
  const int rank = rank_in(MPI_COMM_WORLD);
  MPI_Comm half = even_or_odd_reversed();
  EXPECT(ferry_init_mpi(half, NULL, &own) == FERRY_OK);
  sum_with_both(half, own, rank == 1 ? 1 : 2);
  EXPECT(ferry_comm_from_mpi(MPI_COMM_WORLD, &mirror) == FERRY_ERR_UNSUPPORTED && mirror == NULL);
  EXPECT(ferry_finalize() == FERRY_OK);
  SERVED(MPI_Barrier(half));
  MPI_Comm_free(&half);
  MPI_Finalize();
  return verdict(rank);
}

int main(int argc, char** argv) {
  return argc > 1 && strcmp(argv[1], "inside") == 0 ? ferry_inside() : ferry_outside();
}
