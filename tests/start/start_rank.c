/* usage: start-rank [--coordinator] METHOD SIZE
 *
 * One rank of a job under any launcher. It checks how it was started, uses the default store, and
 * is preempted: rank 0 saves slowly, and the others exit at once. */
#define _POSIX_C_SOURCE 200809L
#include <ferry/preempt.h>
#include <ferry/start.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(condition) require(condition, #condition)
#define SUCCEEDS(call) require((call) == FERRY_OK, #call)

static ferry_comm world;
static int rank, size;

static void require(int holds, const char* text) {
  if (holds) return;
  (void)fprintf(stderr, "rank %d: %s failed; last error: %s\n", rank, text, ferry_last_error());
  _Exit(EXIT_FAILURE);
}

/* The last rank is the first to use it, while the others are inside a barrier. */
static void share_through_the_default_store(void) {
  ferry_store store = NULL;
  int value = 0;
  if (rank == size - 1) {
    SUCCEEDS(ferry_store_open_default(&store));
    SUCCEEDS(ferry_store_set(store, "size", &size, sizeof size));
    SUCCEEDS(ferry_store_close(store));
  }
  SUCCEEDS(ferry_barrier(world, NULL));
  SUCCEEDS(ferry_store_open_default(&store));
  SUCCEEDS(ferry_store_get(store, "size", &value, sizeof value, NULL));
  SUCCEEDS(ferry_store_close(store));
  REQUIRE(value == size);
}

static int64_t step_until_preempted(void) {
  for (int64_t step = 0;; ++step) {
    int64_t sum = step + rank;
    int reached = 0;
    SUCCEEDS(ferry_all_reduce(world, &sum, &sum, 1, FERRY_INT64, FERRY_SUM, NULL));
    REQUIRE(sum == step * size + size * (size - 1) / 2);
    if (step == 7 && rank == size / 2) REQUIRE(raise(SIGTERM) == 0);
    SUCCEEDS(ferry_reached_sync_point(step, &reached));
    if (reached) return step;
  }
}

int main(int argc, char** argv) {
  const int as_coordinator = argc == 4 && strcmp(argv[1], "--coordinator") == 0;
  REQUIRE(argc == 3 || as_coordinator);
  SUCCEEDS(as_coordinator ? ferry_init_coordinator(NULL, FERRY_DETECT, FERRY_DETECT, NULL, &world)
                          : ferry_init(&world));
  rank = ferry_rank(world);
  size = ferry_size(world);
  REQUIRE(strcmp(ferry_start_method(), argv[argc - 2]) == 0);
  REQUIRE(size == strtol(argv[argc - 1], NULL, 10));
  share_through_the_default_store();

  SUCCEEDS(ferry_preempt_enable(FERRY_DEFAULT_SIGNAL));
  const int64_t step = step_until_preempted();
  int64_t first = 0;
  SUCCEEDS(ferry_all_reduce(world, &step, &first, 1, FERRY_INT64, FERRY_MIN, NULL));
  REQUIRE(step == first && step >= 7);
  if (rank != 0) return EXIT_SUCCESS;

  const struct timespec saving = {0, 300000000};
  nanosleep(&saving, NULL);
  printf("rank 0 has saved step %lld\n", (long long)step);
  REQUIRE(fflush(stdout) == 0);
  SUCCEEDS(ferry_finalize());
  return EXIT_SUCCESS;
}
