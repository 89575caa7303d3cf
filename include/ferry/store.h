/* Key-value stores, through which processes find each other. See ferry_store_open_tcp(3) and
 * ferry_store_set(3). These calls need no running Ferry, and any thread may make them. */
#ifndef FERRY_STORE_H
#define FERRY_STORE_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferry_store_s *ferry_store;

/* In bytes. A key's prefixes count; with the "/" that travels before it, a key fits in 8 KiB. */
#define FERRY_STORE_MAX_KEY 8191
#define FERRY_STORE_MAX_VALUE 8388608

/* ---- Opening and closing ---- */

enum {
  FERRY_STORE_NO_WAIT_FOR_WORKERS = 1, /* server: return before the workers have joined */
  FERRY_STORE_MULTI_TENANT = 2,        /* server: share this process's server on that address */
  FERRY_STORE_REFUSE_STALE = 4         /* file: fail if it has keys but nobody has it open */
};

/* Start from FERRY_STORE_OPTIONS_INIT. Every options argument may be NULL. */
typedef struct {
  size_t size;            /* sizeof(ferry_store_options), so that the struct can grow */
  double timeout_seconds; /* the deadline of opening and of each call; 0 is 300, negative none */
  /* How many will open the store, its server included, or 0 if that is not known. A server waits
   * for them to join; the last of them to close a file removes it. */
  int workers;
  uint32_t flags;
  const char *token; /* TCP: a secret that the server and its clients share, or NULL */
} ferry_store_options;

#define FERRY_STORE_OPTIONS_INIT \
  { sizeof(ferry_store_options), 0.0, 0, 0, NULL }

/* For the threads of one process. */
FERRY_API ferry_status ferry_store_open_memory(ferry_store *store);
/* For processes that share a file system. Creates the file if there is none. */
FERRY_API ferry_status ferry_store_open_file(const char *path, const ferry_store_options *options,
                                             ferry_store *store);
/* Starts a server that listens on host's address alone, and opens its store. Port 0 picks a free
 * port. Without a token it serves PyTorch's TCPStore clients too. */
FERRY_API ferry_status ferry_store_serve_tcp(const char *host, int port,
                                             const ferry_store_options *options,
                                             ferry_store *store);
/* A client of such a server, or of PyTorch's. Tries until the server is up or the deadline. */
FERRY_API ferry_status ferry_store_open_tcp(const char *host, int port,
                                            const ferry_store_options *options, ferry_store *store);
/* A view of base in which key means "prefix/key". It inherits base's deadline and keeps it open. */
FERRY_API ferry_status ferry_store_open_prefix(ferry_store base, const char *prefix,
                                               ferry_store *store);
/* Ends the calls that are waiting on store with FERRY_ERR_TIMEOUT. NULL is ignored. */
FERRY_API ferry_status ferry_store_close(ferry_store store);

/* The server's port, or -1 if store is not a TCP store or a view of one. */
FERRY_API int ferry_store_port(ferry_store store);
/* For a server's store, before closing it: waits until every other client has left. */
FERRY_API ferry_status ferry_store_linger(ferry_store store);
/* The deadline of each later call through this handle, or none if negative. */
FERRY_API ferry_status ferry_store_set_timeout(ferry_store store, double seconds);
FERRY_API ferry_status ferry_store_get_timeout(ferry_store store, double *seconds);

/* ---- Keys and values ----
 * Each call is atomic, and its effect is visible to everyone when it returns. A call that gives a
 * value sets *length, if given, to the value's length. If that exceeds capacity, the status is
 * FERRY_ERR_TRUNCATED and the buffer is left untouched. */

FERRY_API ferry_status ferry_store_set(ferry_store store, const char *key, const void *value,
                                       size_t length);
/* Waits until key exists. */
FERRY_API ferry_status ferry_store_get(ferry_store store, const char *key, void *value,
                                       size_t capacity, size_t *length);
/* Adds to a number kept as decimal text; a missing or empty value is 0. sum may be NULL. */
FERRY_API ferry_status ferry_store_add(ferry_store store, const char *key, int64_t amount,
                                       int64_t *sum);
/* A missing value counts as empty. */
FERRY_API ferry_status ferry_store_append(ferry_store store, const char *key, const void *value,
                                          size_t length);
/* Writes desired if key holds expected, or if key is missing and expected is empty. Gives the value
 * that key then holds, or expected if it is still missing. */
FERRY_API ferry_status ferry_store_compare_set(ferry_store store, const char *key,
                                               const void *expected, size_t expected_length,
                                               const void *desired, size_t desired_length,
                                               void *value, size_t capacity, size_t *length);
/* Waits until all n keys exist. */
FERRY_API ferry_status ferry_store_wait(ferry_store store, const char *const *keys, size_t n);
/* Whether all n keys exist now. */
FERRY_API ferry_status ferry_store_check(ferry_store store, const char *const *keys, size_t n,
                                         int *present);
/* existed may be NULL. */
FERRY_API ferry_status ferry_store_delete(ferry_store store, const char *key, int *existed);
/* Counts the whole store, whatever the prefix, with the keys that Ferry keeps there. */
FERRY_API ferry_status ferry_store_num_keys(ferry_store store, size_t *count);

/* ---- A store of your own ---- */

/* Each function does what the ferry_store_ call of its name does, within seconds, and may be called
 * from several threads at once. Any status but FERRY_OK reaches the caller. */
typedef struct {
  size_t size; /* sizeof(ferry_store_functions), so that the struct can grow */
  ferry_status (*set)(void *state, const char *key, const void *value, size_t length,
                      double seconds);
  /* Does not wait: Ferry does that. Sets *found and, if so, *length, and copies the value if it
   * fits. One that does not fit is no failure: Ferry asks again with more room. */
  ferry_status (*get)(void *state, const char *key, void *value, size_t capacity, size_t *length,
                      int *found, double seconds);
  /* Sets *written, and gives no value. */
  ferry_status (*compare_set)(void *state, const char *key, const void *expected,
                              size_t expected_length, const void *desired, size_t desired_length,
                              int *written, double seconds);
  ferry_status (*delete_key)(void *state, const char *key, int *existed, double seconds);
  ferry_status (*num_keys)(void *state, size_t *count, double seconds);
  /* The rest may be NULL. Ferry then adds through compare_set, and checks and waits through get. */
  ferry_status (*add)(void *state, const char *key, int64_t amount, int64_t *sum, double seconds);
  ferry_status (*check)(void *state, const char *const *keys, size_t n, int *present,
                        double seconds);
  /* Gives FERRY_ERR_TIMEOUT after seconds. */
  ferry_status (*wait)(void *state, const char *const *keys, size_t n, double seconds);
  void (*close)(void *state); /* once, when the store and all its views are closed */
} ferry_store_functions;

/* Copies *functions. If this fails, their close is not called. */
FERRY_API ferry_status ferry_store_open_custom(const ferry_store_functions *functions, void *state,
                                               ferry_store *store);
/* Tries every call on keys of its own, from several threads too, and deletes them. The first wrong
 * answer is FERRY_ERR_MISMATCH, with the call, its result and the expected result. */
FERRY_API ferry_status ferry_store_self_check(ferry_store store);

#ifdef __cplusplus
}
#endif

#endif
