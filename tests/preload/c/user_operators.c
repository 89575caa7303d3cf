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

void check_user_operators(void) {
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
