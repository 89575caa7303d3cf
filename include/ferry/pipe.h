/* Data pipes: a source of items that runs ahead of its reader, in a thread, a child process or
 * another rank. See ferry_pipe_open_thread(3) and ferry_pipe_next(3). */
#ifndef FERRY_PIPE_H
#define FERRY_PIPE_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferry_pipe_s *ferry_pipe;

typedef enum {
  FERRY_ITEM_VALUE = 0,
  FERRY_ITEM_END = 1,        /* an iterator has run out, or a map has no such key */
  FERRY_ITEM_NOT_READY = 2,  /* nothing yet; the server asks its source again every millisecond */
  FERRY_ITEM_NEEDS_RESET = 3 /* an iterator cannot go on; its reader gets FERRY_ERR_INVALID */
} ferry_item_kind;

typedef struct {
  ferry_item_kind kind;
  const void *data;
  size_t length; /* in bytes, and may be 0 */
  uint64_t key;  /* in a map; an iterator's items count up from 0 after each reset */
  uint64_t reserved[2];
} ferry_item;

/* ---- Sources ---- */

/* An iterator has next; a map has get and length. A server calls them one at a time, on a copy of
 * the state. Any status but FERRY_OK reaches the reader.
 * next and get find *item set to an empty value. They point its data at host memory that lasts
 * until the next call on that copy and set its length, or they change its kind. */
typedef struct {
  size_t size; /* set this to sizeof(ferry_source) */
  ferry_status (*next)(void *copy, ferry_item *item);
  ferry_status (*get)(void *copy, uint64_t key, ferry_item *item); /* key is below the length */
  ferry_status (*length)(void *copy, uint64_t *length);
  ferry_status (*reset)(void *copy); /* optional */
  /* client is the reader's rank under ferry_pipe_serve, and otherwise 0. May be NULL if state is,
   * or for a child process, which has its own memory. */
  ferry_status (*clone)(void *state, int client, void **copy);
  void (*close)(void *copy); /* optional; once for each copy that clone made */
} ferry_source;

/* For a source's function to return: gives status, and sends a copy of text to the reader. */
FERRY_API ferry_status ferry_source_error(ferry_status status, const char *text);

/* ---- Opening and closing ---- */

#define FERRY_PIPE_MAX_PREFETCH 1024

/* Start from FERRY_PIPE_OPTIONS_INIT, which NULL options stand for. */
typedef struct {
  size_t size; /* sizeof(ferry_pipe_options), so that the struct can grow */
  /* The deadline of each call, or none if negative. 0 is comm's, or else FERRY_TIMEOUT. */
  double timeout_seconds;
  size_t prefetch; /* how many items the server makes before they are read; may be 0 */
} ferry_pipe_options;

#define FERRY_PIPE_OPTIONS_INIT \
  { sizeof(ferry_pipe_options), 0.0, 2 }

/* These two need no running Ferry. They return once the server has its copy of the state. */
FERRY_API ferry_status ferry_pipe_open_thread(const ferry_source *source, void *state,
                                              const ferry_pipe_options *options, ferry_pipe *pipe);
/* Forks. The child cannot use this process's communicators, sockets or GPUs, and dies with it. */
FERRY_API ferry_status ferry_pipe_open_process(const ferry_source *source, void *state,
                                               const ferry_pipe_options *options, ferry_pipe *pipe);

/* Collective: one member of comm serves, and each of the others opens a pipe to a copy of its own.
 * The pipes work on a duplicate of comm. The server returns when all are closed, or when none has
 * asked for anything within its deadline. */
FERRY_API ferry_status ferry_pipe_serve(ferry_comm comm, const ferry_source *source, void *state,
                                        const ferry_pipe_options *options);
FERRY_API ferry_status ferry_pipe_open_rank(ferry_comm comm, const ferry_pipe_options *options,
                                            ferry_pipe *pipe);

/* Waits until the server has closed its copy. The pipe is gone after any status but
 * FERRY_ERR_INVALID. After FERRY_ERR_TIMEOUT a thread may still be inside the source. NULL is
 * ignored. */
FERRY_API ferry_status ferry_pipe_close(ferry_pipe pipe);

/* The deadline of each later call, or none if negative. */
FERRY_API ferry_status ferry_pipe_set_timeout(ferry_pipe pipe, double seconds);
/* An item is written after the work queued on this stream. NULL, the default, is the legacy one. */
FERRY_API ferry_status ferry_pipe_set_stream(ferry_pipe pipe, void *cuda_stream);

/* ---- Reading ----
 * From one thread at a time. buffer is in host or device memory, and holds the item on return. An
 * item beyond capacity is FERRY_ERR_TRUNCATED, with its length in *item. After that status, or a
 * deadline, the same call gets the same item. */

/* For an iterator. Its end, or its error, repeats until it is reset. */
FERRY_API ferry_status ferry_pipe_next(ferry_pipe pipe, void *buffer, size_t capacity,
                                       ferry_item *item);

/* For a map. */
FERRY_API ferry_status ferry_pipe_length(ferry_pipe pipe, uint64_t *length);
FERRY_API ferry_status ferry_pipe_get(ferry_pipe pipe, uint64_t key, void *buffer, size_t capacity,
                                      ferry_item *item);
/* Names keys that will be read in this order, after any named earlier. Only a hint: any key may be
 * read at any time. */
FERRY_API ferry_status ferry_pipe_prefetch(ferry_pipe pipe, const uint64_t *keys, size_t n);

/* Drops the items that were made ahead and the keys that were named, and resets the source. */
FERRY_API ferry_status ferry_pipe_reset(ferry_pipe pipe);
/* Waits for at most seconds, until an iterator's next item or a map's first named key can be read
 * at once. If *ready is 0, the status is FERRY_OK. */
FERRY_API ferry_status ferry_pipe_wait_for(ferry_pipe pipe, double seconds, int *ready);

#ifdef __cplusplus
}
#endif

#endif
