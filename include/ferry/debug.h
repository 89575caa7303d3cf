/* Seeing inside a running job. See ferry_set_debug_level(3). */
#ifndef FERRY_DEBUG_H
#define FERRY_DEBUG_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  FERRY_DEBUG_OFF = 0,
  FERRY_DEBUG_INFO = 1,  /* logs start-up and communicators */
  FERRY_DEBUG_DETAIL = 2 /* also logs and times each call; new communicators compare arguments */
} ferry_debug_level;

/* These three are local, and need no running Ferry. The level is FERRY_DEBUG's until it is set. */
FERRY_API ferry_debug_level ferry_get_debug_level(void);
FERRY_API ferry_status ferry_set_debug_level(ferry_debug_level level);
FERRY_API ferry_status ferry_set_debug_level_from_env(void);

/* This rank's latest calls on comm, or on every communicator if comm is NULL, a line each. Writes
 * at most capacity bytes, with a final 0; *length, if given, gets the length of the whole text.
 * Any thread may call this, even while another is waiting. */
FERRY_API ferry_status ferry_recent_calls(ferry_comm comm, char *text, size_t capacity,
                                          size_t *length);

typedef struct {
  size_t size;    /* set this to sizeof(ferry_counters) */
  uint64_t calls; /* posted by this rank */
  uint64_t bytes; /* count times the element's size, summed over those calls */
  double seconds; /* from start to end; measured only with FERRY_TRACE or FERRY_DEBUG_DETAIL */
} ferry_counters;

/* "barrier", "all_reduce", "send", ...: count up from 0 until it gives NULL. */
FERRY_API const char *ferry_operation_name(int index);
/* For one operation on comm or, if comm is NULL, on every communicator since ferry_init. */
FERRY_API ferry_status ferry_get_counters(ferry_comm comm, const char *operation,
                                          ferry_counters *counters);

#ifdef __cplusplus
}
#endif

#endif
