/* An operator that does not commute, on records with and without a gap. */
#include <stddef.h>
#include <stdlib.h>

#include "expect.h"

enum { GAP = 77 };
enum Call { REDUCE, ALLREDUCE, SCAN, EXSCAN, REDUCE_SCATTER_BLOCK, REDUCE_SCATTER };

/* The map from x to scale * x + shift. The gap is a field of the type, or not. */
typedef struct {
  unsigned scale, gap, shift;
} Map;

static Map compose(Map first, Map then) {
  return (Map){then.scale * first.scale, then.gap, then.scale * first.shift + then.shift};
}

static void compose_all(void* lower, void* higher, int* count,
                        MPI_Datatype* type) { /* NOLINT(*-non-const-parameter) */
  (void)type;
  for (int i = 0; i < *count; ++i) ((Map*)higher)[i] = compose(((Map*)lower)[i], ((Map*)higher)[i]);
}

static Map map_of(int rank, int i) {
  return (Map){(unsigned)(2 * (rank + i) + 3), 0, (unsigned)(7 * rank + i)};
}

static void check_call(enum Call call, int n, MPI_Datatype type, int has_gap, MPI_Op op) {
  MPI_Comm world = MPI_COMM_WORLD;
  const int rank = rank_in(world);
  const int size = size_of(world);
  const int scatters = call >= REDUCE_SCATTER_BLOCK;
  const int inputs = scatters ? n * size : n;
  const int counts[MOST_RANKS] = {n, n, n, n, n, n, n, n};
  Map* in = malloc(sizeof(Map) * (size_t)(inputs + n));
  Map* out = in + inputs;
  for (int i = 0; i < inputs; ++i) in[i] = map_of(rank, i);
  for (int i = 0; i < n; ++i) out[i] = (Map){0, GAP, 0};

  int code = MPI_SUCCESS;
  if (call == REDUCE) code = MPI_Reduce(in, out, n, type, op, size - 1, world);
  if (call == ALLREDUCE) code = MPI_Allreduce(in, out, n, type, op, world);
  if (call == SCAN) code = MPI_Scan(in, out, n, type, op, world);
  if (call == EXSCAN) code = MPI_Exscan(in, out, n, type, op, world);
  if (call == REDUCE_SCATTER_BLOCK) code = MPI_Reduce_scatter_block(in, out, n, type, op, world);
  if (call == REDUCE_SCATTER) code = MPI_Reduce_scatter(in, out, counts, type, op, world);
  EXPECT((n > 5000 && (scatters || call == REDUCE) ? count_left : count_served)(code));

  const int ranks = call == SCAN                        ? rank + 1
                    : call == EXSCAN                    ? rank
                    : call == REDUCE && rank < size - 1 ? 0
                                                        : size;
  int wrong = 0;
  for (int i = 0; i < n; ++i) {
    Map wanted = {ranks > 0, GAP, 0};
    for (int r = 0; r < ranks; ++r)
      wanted = compose(wanted, map_of(r, scatters ? n * rank + i : i));
    wrong += out[i].scale != wanted.scale || out[i].shift != wanted.shift ||
             out[i].gap != (has_gap ? GAP : wanted.gap);
  }
  EXPECT(wrong == 0);
  free(in);
}

static ptrdiff_t own_stride;

static void add_pairs(void* lower, void* higher, int* count,
                      MPI_Datatype* type) { /* NOLINT(*-non-const-parameter) */
  (void)type;
  for (ptrdiff_t i = 0, at = 0; i < *count; ++i, at += own_stride + 1) {
    ((int*)higher)[at] += ((int*)lower)[at];
    ((int*)higher)[at + own_stride] += ((int*)lower)[at + own_stride];
  }
}

/* Each rank lays the same pairs out in its own way, as with rows of a local matrix. */
static void with_layouts_that_differ(int rank, int size) {
  enum { PAIRS = 40 };
  own_stride = rank == 0 ? 1 : 2000 + rank;
  const ptrdiff_t extent = own_stride + 1;
  MPI_Op op;
  MPI_Datatype pair;
  MPI_Op_create(add_pairs, 1, &op);
  MPI_Type_vector(2, 1, (int)own_stride, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  int* data = malloc(sizeof(int) * PAIRS * (size_t)extent);
  for (int i = 0; i < PAIRS * extent; ++i) data[i] = GAP;
  for (int i = 0; i < PAIRS; ++i) data[i * extent] = i, data[i * extent + own_stride] = rank;
  SERVED(MPI_Allreduce(MPI_IN_PLACE, data, PAIRS, pair, op, MPI_COMM_WORLD));
  int wrong = 0;
  for (int i = 0; i < PAIRS * extent; ++i) {
    wrong += data[i] != (i % extent == 0            ? i / extent * size
                         : i % extent == own_stride ? size * (size - 1) / 2
                                                    : GAP);
  }
  EXPECT(wrong == 0);
  free(data);
  MPI_Type_free(&pair);
  MPI_Op_free(&op);
}

void check_user_operators(void) {
  with_layouts_that_differ(rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD));
  MPI_Op op;
  MPI_Op_create(compose_all, 0, &op);
  for (int has_gap = 0; has_gap < 2; ++has_gap) {
    MPI_Datatype type;
    MPI_Type_vector(has_gap ? 2 : 3, 1, has_gap ? 2 : 1, MPI_UNSIGNED, &type);
    MPI_Type_commit(&type);
    for (enum Call call = REDUCE; call <= REDUCE_SCATTER; ++call) {
      for (int again = 0; again < 3; ++again) check_call(call, 5, type, has_gap, op);
      check_call(call, 20001, type, has_gap, op);
    }
    MPI_Type_free(&type);
  }
  MPI_Op_free(&op);
}
