/* Ways to start Ferry other than plain ferry_init. See ferry_init_url(3). */
#ifndef FERRY_START_H
#define FERRY_START_H

#include <ferry.h>
#include <ferry/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Start from FERRY_OPTIONS_INIT. A field left at zero takes its FERRY_ setting. Every options
 * argument may be NULL. */
typedef struct {
  size_t size;            /* sizeof(ferry_options), so that the struct can grow */
  double timeout_seconds; /* the deadline of every wait; negative for none */
  /* Called now and then, on the waiting thread, so that the program's own MPI messages advance.
   * Of Ferry's functions it may call only ferry_comm_abort. */
  void (*progress)(void *context);
  void *progress_context;
  double arrival_seconds; /* how long a start waits for the other ranks; negative for no limit */
} ferry_options;

#define FERRY_OPTIONS_INIT \
  { sizeof(ferry_options), 0.0, NULL, NULL, 0.0 }

/* For a rank or a size: take it from torchrun's, Open MPI's, PMI's or Slurm's variables. */
enum { FERRY_DETECT = -1 };

/* ---- In place of ferry_init ---- */

FERRY_API ferry_status ferry_init_with_options(const ferry_options *options, ferry_comm *world);
/* "env://", "tcp://host:port", "file:///path" or a registered scheme. The URL may end in
 * "?rank=0&world_size=2". */
FERRY_API ferry_status ferry_init_url(const char *url, int rank, int size,
                                      const ferry_options *options, ferry_comm *world);
/* The ranks meet in store, which may be closed when this returns, or used for another start. */
FERRY_API ferry_status ferry_init_store(ferry_store store, int rank, int size,
                                        const ferry_options *options, ferry_comm *world);
/* Process 0 serves at address, "host:port". NULL takes that from the environment too. */
FERRY_API ferry_status ferry_init_coordinator(const char *address, int num_processes,
                                              int process_id, const ferry_options *options,
                                              ferry_comm *world);

/* ---- Questions, for any thread at any time ---- */

/* 1 from a successful start until ferry_finalize, else 0. */
FERRY_API int ferry_is_initialized(void);
/* What carries the bytes: "shm+ucx", "ucx", "mpi" or "shm+mpi". NULL unless Ferry is running. */
FERRY_API const char *ferry_transport(void);
/* How Ferry was started or, if it is not running, how ferry_init would start it: "mpi", "torchrun",
 * "alone", "store", "coordinator", or a URL's scheme such as "env". */
FERRY_API const char *ferry_start_method(void);
/* 1 if torchrun or another torchelastic agent started this process, else 0. */
FERRY_API int ferry_is_torchelastic_launched(void);

/* ---- The job's store ---- */

/* Local: a new handle on the store that all ranks of the job share, however it was started. It
 * works until ferry_finalize. Close it with ferry_store_close. */
FERRY_API ferry_status ferry_store_open_default(ferry_store *store);

/* ---- Schemes ---- */

/* Opens the store that url stands for, within seconds (negative for no limit). *rank and *size hold
 * the caller's values or FERRY_DETECT, and may be changed. Ferry closes *store. */
typedef ferry_status (*ferry_scheme_handler)(void *context, const char *url, int *rank, int *size,
                                             double seconds, ferry_store *store);

/* For the life of the process. Case does not matter, and a scheme that is taken is refused. */
FERRY_API ferry_status ferry_register_scheme(const char *scheme, ferry_scheme_handler handler,
                                             void *context);
/* Collective, without starting Ferry: meets the other ranks at url, and gives a store with keys
 * of its own. *rank and *size hold a value or FERRY_DETECT, and are filled in. seconds is the
 * deadline of meeting and of the store: 0 is 300, negative none. */
FERRY_API ferry_status ferry_rendezvous(const char *url, int *rank, int *size, double seconds,
                                        ferry_store *store);

#ifdef __cplusplus
}
#endif

#endif
