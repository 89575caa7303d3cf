/* The collectives that reduce: each call's buffers, then each kind of type and operator. */
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

#include "expect.h"

enum { N = 3, ROOM = N * MOST_RANKS + 1, UNTOUCHED = -1 };
enum Call { REDUCE, ALLREDUCE, SCAN, EXSCAN, REDUCE_SCATTER_BLOCK, REDUCE_SCATTER };

/* Some are zero, so that MPI_LXOR has work to do. */
static int input(int rank, int i) { return (rank * 7 + i * 3) % 5 * (i + 1); }

static int expected(MPI_Op op, int size, int i) {
  int sum = 0;
  int trues = 0;
  for (int r = 0; r < size; ++r) sum += input(r, i), trues += input(r, i) != 0;
  return op == MPI_SUM ? sum : trues % 2;
}

static void run_case(enum Call call, MPI_Comm comm, MPI_Op op, int in_place) {
  const int rank = rank_in(comm);
  const int size = size_of(comm);
  int in[ROOM], out[ROOM], counts[MOST_RANKS];
  int first = call == REDUCE_SCATTER_BLOCK ? N * rank : 0;
  int results = (call == REDUCE && rank != size - 1) || (call == EXSCAN && rank == 0) ? 0 : N;
  const int contributors = call == SCAN ? rank + 1 : call == EXSCAN ? rank : size;
  if (results == 0) in_place = 0;
  for (int i = 0; i < ROOM; ++i) in[i] = input(rank, i), out[i] = in_place ? in[i] : UNTOUCHED;
  const void* sent = in_place ? MPI_IN_PLACE : in;

  if (call == REDUCE) SERVED(MPI_Reduce(sent, out, N, MPI_INT, op, size - 1, comm));
  if (call == ALLREDUCE) SERVED(MPI_Allreduce(sent, out, N, MPI_INT, op, comm));
  if (call == SCAN) SERVED(MPI_Scan(sent, out, N, MPI_INT, op, comm));
  if (call == EXSCAN) SERVED(MPI_Exscan(sent, out, N, MPI_INT, op, comm));
  if (call == REDUCE_SCATTER_BLOCK)
    SERVED(MPI_Reduce_scatter_block(sent, out, N, MPI_INT, op, comm));
  if (call == REDUCE_SCATTER) {
    for (int r = 0; r < size; ++r) counts[r] = (2 * r + 1) % 5 % (N + 1);
    for (int r = 0; r < rank; ++r) first += counts[r];
    results = counts[rank];
    SERVED(MPI_Reduce_scatter(sent, out, counts, MPI_INT, op, comm));
  }
  for (int i = 0; i < ROOM; ++i) {
    EXPECT(in[i] == input(rank, i));
    EXPECT(out[i] == (i < results ? expected(op, contributors, first + i)
                      : in_place  ? in[i]
                                  : UNTOUCHED));
  }
}

void check_reducing(MPI_Comm comm) {
  for (enum Call call = REDUCE; call <= REDUCE_SCATTER; ++call) {
    for (int in_place = 0; in_place < 2; ++in_place) {
      run_case(call, comm, MPI_SUM, in_place);
      run_case(call, comm, MPI_LXOR, in_place);
    }
  }
}

/* Folds VALUE, an expression of the rank r, with FOLD, an expression of a and b. */
#define CHECK_FOLD(T, type, op, VALUE, FOLD)                        \
  do {                                                              \
    T a = 0, own = 0, got = 0;                                      \
    for (int r = 0; r < size_of(MPI_COMM_WORLD); ++r) {             \
      const T b = (T)(VALUE);                                       \
      a = r == 0 ? b : (T)(FOLD);                                   \
      if (r == rank_in(MPI_COMM_WORLD)) own = b;                    \
    }                                                               \
    SERVED(MPI_Allreduce(&own, &got, 1, type, op, MPI_COMM_WORLD)); \
    EXPECT(got == a);                                               \
  } while (0)

/* Values of both signs tell a signed type from an unsigned one. */
#define CHECK_NUMBER(T, type)                             \
  CHECK_FOLD(T, type, MPI_SUM, 3 - 5 * r, a + b);         \
  CHECK_FOLD(T, type, MPI_PROD, r % 2 + 2, (a * b));      \
  CHECK_FOLD(T, type, MPI_MIN, 3 - 5 * r, a < b ? a : b); \
  CHECK_FOLD(T, type, MPI_MAX, 3 - 5 * r, a > b ? a : b)

/* Only the top bit is set, which a narrower test for zero would miss. */
#define CHECK_INTEGER(T, type)                                                            \
  CHECK_NUMBER(T, type);                                                                  \
  CHECK_FOLD(T, type, MPI_BAND, 7 - 5 * r, (a & b));                                      \
  CHECK_FOLD(T, type, MPI_BOR, 3 + 9 * r, a | b);                                         \
  CHECK_FOLD(T, type, MPI_BXOR, 3 - 5 * r, a ^ b);                                        \
  CHECK_FOLD(T, type, MPI_LAND, r == 0 ? 1 : UINT64_C(1) << (8 * sizeof(T) - 1), a && b); \
  CHECK_FOLD(T, type, MPI_LOR, 2 * r, a || b)

/* All ranks but 0 tie for the minimum, and the last of them has the lowest index. */
#define CHECK_PAIR(Value, Index, type)                                                         \
  do {                                                                                         \
    const int rank = rank_in(MPI_COMM_WORLD), last = size_of(MPI_COMM_WORLD) - 1;              \
    struct {                                                                                   \
      Value value;                                                                             \
      Index index;                                                                             \
    } own[2] = {{(Value)rank, (Index)(rank + 5)}, {rank == 0 ? 9 : -4, (Index)-rank}}, got[2]; \
    SERVED(MPI_Allreduce(own, got, 2, type, MPI_MINLOC, MPI_COMM_WORLD));                      \
    EXPECT(got[0].value == 0 && got[0].index == 5);                                            \
    EXPECT(got[1].value == (last == 0 ? 9 : -4) && got[1].index == (Index)-last);              \
    SERVED(MPI_Allreduce(MPI_IN_PLACE, own, 2, type, MPI_MAXLOC, MPI_COMM_WORLD));             \
    EXPECT(own[0].value == (Value)last && own[0].index == (Index)(last + 5));                  \
    EXPECT(own[1].value == 9 && own[1].index == 0);                                            \
  } while (0)

static void check_integers(void) {
  CHECK_INTEGER(signed char, MPI_SIGNED_CHAR);
  CHECK_INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
  CHECK_INTEGER(short, MPI_SHORT);
  CHECK_INTEGER(uint16_t, MPI_UINT16_T);
  CHECK_INTEGER(int, MPI_INT);
  CHECK_INTEGER(unsigned, MPI_UNSIGNED);
  CHECK_INTEGER(long, MPI_LONG);
  CHECK_INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
  CHECK_NUMBER(MPI_Aint, MPI_AINT);
}

static void check_other_types(void) {
  CHECK_NUMBER(float, MPI_FLOAT);
  CHECK_NUMBER(double, MPI_DOUBLE);
  CHECK_FOLD(float complex, MPI_C_FLOAT_COMPLEX, MPI_SUM, 1 + (float)r * I, a + b);
  CHECK_FOLD(double complex, MPI_C_DOUBLE_COMPLEX, MPI_PROD, (float)r* I + 2, (a * b));
  CHECK_FOLD(bool, MPI_C_BOOL, MPI_LAND, r != 1, a && b);
  CHECK_FOLD(bool, MPI_C_BOOL, MPI_LXOR, r < 2, a != b);
  CHECK_FOLD(unsigned char, MPI_BYTE, MPI_BOR, 1 << r, a | b);
  CHECK_PAIR(double, int, MPI_DOUBLE_INT);
  CHECK_PAIR(float, int, MPI_FLOAT_INT);
  CHECK_PAIR(short, int, MPI_SHORT_INT);
  CHECK_PAIR(int, int, MPI_2INT);
  CHECK_PAIR(float, float, MPI_2REAL);
  CHECK_PAIR(double, double, MPI_2DOUBLE_PRECISION);
}

static void check_what_is_left_to_mpi(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  const int size = size_of(MPI_COMM_WORLD);
  long double wide = 1.5L;
  LEFT_TO_MPI(MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
  EXPECT(wide == 1.5L * size);

  struct {
    long value;
    int index;
  } exact = {(1L << 60) + rank, rank};
  LEFT_TO_MPI(MPI_Allreduce(MPI_IN_PLACE, &exact, 1, MPI_LONG_INT, MPI_MAXLOC, MPI_COMM_WORLD));
  EXPECT(exact.index == size - 1);
}

/* As in a program that is linked with -ffast-math. The values are floats, written as their bits. */
static void check_pairs_with_subnormals_flushed(void) {
#ifdef __x86_64__
  const int rank = rank_in(MPI_COMM_WORLD), last = size_of(MPI_COMM_WORLD) - 1;
  const unsigned modes = __builtin_ia32_stmxcsr();
  struct {
    uint32_t value;
    int index;
  } pairs[] = {{1U + (unsigned)rank, rank},
               {0x80000001U + (unsigned)rank, rank},
               {rank == last ? 0x7f800000U : 0x7f7fffffU, rank}};
  __builtin_ia32_ldmxcsr(modes | 0x8040);
  SERVED(MPI_Allreduce(MPI_IN_PLACE, pairs, 3, MPI_FLOAT_INT, MPI_MAXLOC, MPI_COMM_WORLD));
  __builtin_ia32_ldmxcsr(modes);
  EXPECT(pairs[0].value == 1U + (unsigned)last && pairs[0].index == last);
  EXPECT(pairs[1].value == 0x80000001U && pairs[1].index == 0);
  EXPECT(pairs[2].value == 0x7f800000U && pairs[2].index == last);
#endif
}

void check_operators(void) {
  check_pairs_with_subnormals_flushed();
  check_integers();
  check_other_types();
  check_what_is_left_to_mpi();
}
