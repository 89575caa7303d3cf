/* Prints what ferry_reached_sync_point costs while there is no notice. */
#define _POSIX_C_SOURCE 200809L
#include <ferry/preempt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCHES = 11, CALLS = 1000000 };

static double now_in_nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

static int compare_times(const void* one, const void* other) {
  return (*(const double*)one > *(const double*)other) -
         (*(const double*)one < *(const double*)other);
}

static int report_failure(void) {
  (void)fprintf(stderr, "sync-point-cost: %s\n", ferry_last_error());
  return EXIT_FAILURE;
}

int main(void) {
  ferry_comm world = NULL;
  if (ferry_init(&world) != FERRY_OK || ferry_preempt_enable(FERRY_NO_SIGNAL) != FERRY_OK) {
    return report_failure();
  }
  double times[BATCHES];
  int64_t step = 0;
  for (int batch = 0; batch < BATCHES; ++batch) {
    const double start = now_in_nanoseconds();
    for (int call = 0, reached = 0; call < CALLS; ++call) {
      if (ferry_reached_sync_point(++step, &reached) != FERRY_OK || reached) {
        return report_failure();
      }
    }
    times[batch] = (now_in_nanoseconds() - start) / CALLS;
  }
  qsort(times, BATCHES, sizeof times[0], compare_times);
  if (ferry_rank(world) == 0) {
    printf("%.2f ns a call (median of %d batches; %.2f to %.2f)\n", times[BATCHES / 2], BATCHES,
           times[0], times[BATCHES - 1]);
  }
  return ferry_finalize() == FERRY_OK ? EXIT_SUCCESS : report_failure();
}
