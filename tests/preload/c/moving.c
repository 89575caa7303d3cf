/* The collectives that only move data, on predefined types. datatypes.cpp has derived ones. */
#include <stddef.h>

#include "expect.h"

enum { N = 3, ROOM = 2 * N * MOST_RANKS, UNTOUCHED = -1 };

typedef struct {
  MPI_Comm comm;
  int rank, size, root, in_place;
  /* Blocks of 0 to 2 elements, in falling order, and from the middle of the buffer. */
  int counts[MOST_RANKS], displs[MOST_RANKS];
  int in[ROOM], out[ROOM], want[ROOM];
} Case;

static void put(int* block, int count, int from, int to) {
  for (int i = 0; i < count; ++i) block[i] = 1000 * from + 10 * to + i;
}

static int* middle(int* buffer) { return buffer + ROOM / 2; }
static int is_root(const Case* c) { return c->rank == c->root; }
static void* or_in_place(int in_place, void* buffer) { return in_place ? MPI_IN_PLACE : buffer; }

static void bcast(Case* c) {
  put(c->want, N, c->root, 0);
  if (is_root(c)) put(c->out, N, c->root, 0);
  SERVED(MPI_Bcast(c->out, N, MPI_INT, c->root, c->comm));
}

static void scatter(Case* c) {
  for (int r = 0; r < c->size; ++r) put(c->in + N * r, N, c->rank, r);
  if (!is_root(c) || !c->in_place) put(c->want, N, c->root, c->rank);
  SERVED(MPI_Scatter(c->in, N, MPI_INT, or_in_place(c->in_place && is_root(c), c->out), N, MPI_INT,
                     c->root, c->comm));
}

static void scatterv(Case* c) {
  const int own = c->counts[c->rank];
  for (int r = 0; r < c->size; ++r) put(middle(c->in) + c->displs[r], c->counts[r], c->rank, r);
  if (!is_root(c) || !c->in_place) put(c->want, own, c->root, c->rank);
  SERVED(MPI_Scatterv(middle(c->in), c->counts, c->displs, MPI_INT,
                      or_in_place(c->in_place && is_root(c), c->out), own, MPI_INT, c->root,
                      c->comm));
}

static const void* prepare_gather(Case* c, int receives) {
  const int in_place = c->in_place && receives;
  put(in_place ? c->out + N * c->rank : c->in, N, c->rank, 0);
  for (int r = 0; receives && r < c->size; ++r) put(c->want + N * r, N, r, 0);
  return or_in_place(in_place, c->in);
}

static void gather(Case* c) {
  const void* in = prepare_gather(c, is_root(c));
  SERVED(MPI_Gather(in, N, MPI_INT, c->out, N, MPI_INT, c->root, c->comm));
}

static void allgather(Case* c) {
  const void* in = prepare_gather(c, 1);
  SERVED(MPI_Allgather(in, N, MPI_INT, c->out, N, MPI_INT, c->comm));
}

static const void* prepare_gatherv(Case* c, int receives) {
  const int in_place = c->in_place && receives;
  put(in_place ? middle(c->out) + c->displs[c->rank] : c->in, c->counts[c->rank], c->rank, 0);
  for (int r = 0; receives && r < c->size; ++r) {
    put(middle(c->want) + c->displs[r], c->counts[r], r, 0);
  }
  return or_in_place(in_place, c->in);
}

static void gatherv(Case* c) {
  const void* in = prepare_gatherv(c, is_root(c));
  SERVED(MPI_Gatherv(in, c->counts[c->rank], MPI_INT, middle(c->out), c->counts, c->displs, MPI_INT,
                     c->root, c->comm));
}

static void allgatherv(Case* c) {
  const void* in = prepare_gatherv(c, 1);
  SERVED(MPI_Allgatherv(in, c->counts[c->rank], MPI_INT, middle(c->out), c->counts, c->displs,
                        MPI_INT, c->comm));
}

static void alltoall(Case* c) {
  for (int r = 0; r < c->size; ++r) {
    put((c->in_place ? c->out : c->in) + N * r, N, c->rank, r);
    put(c->want + N * r, N, r, c->rank);
  }
  SERVED(MPI_Alltoall(or_in_place(c->in_place, c->in), N, MPI_INT, c->out, N, MPI_INT, c->comm));
}

static void alltoallv(Case* c) {
  int counts[MOST_RANKS];
  for (int r = 0; r < c->size; ++r) {
    counts[r] = (r + c->rank + 1) % N;
    put(middle(c->in_place ? c->out : c->in) + c->displs[r], counts[r], c->rank, r);
    put(middle(c->want) + c->displs[r], counts[r], r, c->rank);
  }
  SERVED(MPI_Alltoallv(or_in_place(c->in_place, middle(c->in)), counts, c->displs, MPI_INT,
                       middle(c->out), counts, c->displs, MPI_INT, c->comm));
}

#if MPI_VERSION >= 4
/* Only odd ranks use the form with large counts. */
static void mixed_count_widths(Case* c) {
  MPI_Count counts[MOST_RANKS];
  MPI_Aint displs[MOST_RANKS];
  if (c->rank % 2 == 0) {
    allgatherv(c);
    return;
  }
  for (int r = 0; r < c->size; ++r) counts[r] = c->counts[r], displs[r] = c->displs[r];
  const void* in = prepare_gatherv(c, 1);
  SERVED(MPI_Allgatherv_c(in, counts[c->rank], MPI_INT, middle(c->out), counts, displs, MPI_INT,
                          c->comm));
}
#endif

static void run_case(void (*call)(Case*), MPI_Comm comm, int root, int in_place) {
  Case c = {.comm = comm, .rank = rank_in(comm), .size = size_of(comm), root, in_place};
  for (int r = 0; r < c.size; ++r) c.counts[r] = (r + 2) % N, c.displs[r] = N * (1 - r);
  for (int i = 0; i < ROOM; ++i) c.in[i] = c.out[i] = c.want[i] = UNTOUCHED;
  call(&c);
  for (int i = 0; i < ROOM; ++i) EXPECT(c.out[i] == c.want[i]);
}

void check_moving(MPI_Comm comm) {
  static void (*const calls[])(Case*) = {
    bcast,
    scatter,
    scatterv,
    gather,
    gatherv,
    allgather,
    allgatherv,
    alltoall,
    alltoallv,
#if MPI_VERSION >= 4
    mixed_count_widths,
#endif
  };
  SERVED(MPI_Barrier(comm));
  for (size_t i = 0; i < sizeof calls / sizeof *calls; ++i) {
    run_case(calls[i], comm, 0, 0);
    run_case(calls[i], comm, size_of(comm) - 1, 1);
  }
}
