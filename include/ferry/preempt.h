/* Stopping all ranks at one step when any of them is told that the job will end.
 * See ferry_reached_sync_point(3). */
#ifndef FERRY_PREEMPT_H
#define FERRY_PREEMPT_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  FERRY_DEFAULT_SIGNAL = 0, /* SIGTERM */
  FERRY_NO_SIGNAL = -1      /* notice comes from ferry_preempt_notify, or from other ranks */
};

/* Local, but every rank must call it before its first step. Until ferry_finalize the signal gives
 * notice, and then runs the handler that the program had installed, if any. Call it again to add
 * another signal. */
FERRY_API ferry_status ferry_preempt_enable(int signal_number);

/* Gives notice that this rank will be ended in seconds_left; the ranks agree on a step once at most
 * 15 minutes are left. Safe in a signal handler, so its INVALID leaves ferry_last_error alone. */
FERRY_API ferry_status ferry_preempt_notify(double seconds_left);

/* Every rank calls this at every step, from one thread at a time, with the same steps in rising
 * order. After a notice *reached is 1 at one step, the same on all ranks; otherwise it is 0. */
FERRY_API ferry_status ferry_reached_sync_point(int64_t step, int *reached);

#ifdef __cplusplus
}
#endif

#endif
