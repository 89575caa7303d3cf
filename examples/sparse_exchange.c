/* Each rank sends particles to a few others, which do not know who will send to them. This is the
 * exchange of Hoefler, Siebert and Lumsdaine (2010): synchronous sends, then a non-blocking
 * barrier. An operator of its own then finds the run of ranks that has gained the most particles.
 *
 *   mpiexec -n 5 sparse-exchange
 */
#include <ferry.h>
#include <ferry/custom.h>
#include <stdio.h>
#include <stdlib.h>

enum { TARGETS = 3, MOST_PARTICLES = 50, ROUNDS = 20 };

static void check(ferry_status status) {
  if (status == FERRY_OK) return;
  (void)fprintf(stderr, "sparse-exchange: %s\n", ferry_last_error());
  exit(1);
}

static int scramble(int rank, int round, int which) {
  return (int)(((unsigned)rank * 7919U + (unsigned)round * 104729U + (unsigned)which * 1299709U) *
                   2654435761U >>
               16);
}

/* Gives the number of particles that have come, less the number that have left. */
static int64_t exchange(ferry_comm world, int round) {
  const int rank = ferry_rank(world);
  /* A quick rank may start the next round while another still probes for this one. */
  const int tag = round % 2;
  const double leaving[MOST_PARTICLES] = {0};
  double arriving[MOST_PARTICLES];
  int64_t gain = 0;
  ferry_request sends[TARGETS];
  for (int i = 0; i < TARGETS; ++i) {
    const int count = scramble(rank, round, TARGETS + i) % MOST_PARTICLES;
    const int target = scramble(rank, round, i) % ferry_size(world);
    check(ferry_issend(world, leaving, (size_t)count, FERRY_FLOAT64, target, tag, &sends[i]));
    gain -= count;
  }

  /* A rank joins the barrier once all its messages have been matched. So when the barrier ends, no
   * message is left on its way. */
  ferry_request barrier = NULL;
  for (int matched = 0, is_over = 0; !is_over;) {
    ferry_message message;
    int found = 0;
    check(ferry_iprobe(world, FERRY_FLOAT64, FERRY_ANY_SOURCE, tag, &message, &found));
    if (found) {
      check(ferry_recv(world, arriving, message.count, FERRY_FLOAT64, message.source, tag, NULL));
      gain += (int64_t)message.count;
    }
    if (matched < TARGETS) {
      check(ferry_test(&sends[matched], &found));
      matched += found;
      if (matched == TARGETS) check(ferry_barrier(world, &barrier));
    } else {
      check(ferry_test(&barrier, &is_over));
    }
  }
  return gain;
}

/* The gains of a run of ranks: in all, and the best of a run that starts it, ends it or lies in it.
 */
typedef struct {
  int64_t total, leading, trailing, best;
} Gains;

static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* Associative, but not commutative. */
static void join_runs(const void *lower, void *higher, size_t elements, void *context) {
  (void)context;
  for (size_t i = 0; i < elements; ++i) {
    const Gains a = ((const Gains *)lower)[i];
    const Gains b = ((Gains *)higher)[i];
    ((Gains *)higher)[i] = (Gains){a.total + b.total, larger(a.leading, a.total + b.leading),
                                   larger(b.trailing, a.trailing + b.total),
                                   larger(larger(a.best, b.best), a.trailing + b.leading)};
  }
}

int main(void) {
  ferry_comm world = NULL;
  check(ferry_init(&world));
  int64_t gain = 0;
  for (int round = 0; round < ROUNDS; ++round) gain += exchange(world, round);

  ferry_op join = 0;
  Gains gains = {gain, gain, gain, gain};
  check(ferry_op_create(join_runs, sizeof gains, NULL, &join));
  check(ferry_all_reduce(world, &gains, &gains, sizeof gains, FERRY_BYTE, join, NULL));
  check(ferry_op_destroy(join));
  if (ferry_rank(world) == 0) {
    printf("%lld particles lost; the fullest run of ranks has gained %lld\n",
           -(long long)gains.total, (long long)gains.best);
  }
  check(ferry_finalize());
  return gains.total != 0;
}
