/* How Ferry is set, and which way its bytes went. See ferry_path_traffic(3). */
#ifndef FERRY_INSPECT_H
#define FERRY_INSPECT_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What the environment, or else the default, gives a setting such as "FERRY_TIMEOUT": in lower
 * case unless it is a path, and "on" or "off" for a switch. NULL if name is not a setting or its
 * value is bad. Valid until this thread's next call. */
FERRY_API const char *ferry_setting(const char *name);

/* Later versions may add paths: count up from 0 until ferry_path_name gives NULL. */
typedef enum {
  FERRY_PATH_SELF = 0,     /* "self": from a rank to itself */
  FERRY_PATH_SHM = 1,      /* "shm": through Ferry's shared memory */
  FERRY_PATH_CMA = 2,      /* "cma": one copy from process to process */
  FERRY_PATH_UCX = 3,      /* "ucx": host memory through UCX */
  FERRY_PATH_UCX_CUDA = 4, /* "ucx-cuda": device memory handed to UCX */
  FERRY_PATH_STAGED = 5,   /* "staged": device memory through pinned buffers, then another path */
  FERRY_PATH_MPI = 6,      /* "mpi": MPI's point-to-point messages */
  FERRY_PATH_MAPPED = 7,   /* "mapped": one copy from or into another rank's ferry_alloc memory */
  FERRY_PATH_RELAYED = 8,  /* "relayed": through a plain device buffer of Ferry's, then UCX */
  FERRY_PATH_NCCL = 9      /* "nccl": a stream communicator's calls, through NCCL */
} ferry_path;

FERRY_API const char *ferry_path_name(ferry_path path);

/* Whether this rank can use path. For FERRY_PATH_CMA, with every other rank on its node. */
FERRY_API ferry_status ferry_path_available(ferry_path path, int *available);

/* Messages and payload bytes that this process has sent or received by path since ferry_init.
 * Staged and relayed ones count under the path that carried them too. Either pointer may be NULL.
 */
FERRY_API ferry_status ferry_path_traffic(ferry_path path, uint64_t *messages, uint64_t *bytes);

/* How the latest message from peer came into this rank's device memory: FERRY_PATH_UCX_CUDA,
 * FERRY_PATH_RELAYED or FERRY_PATH_STAGED, and a constant text that says why. Short messages from
 * host memory do not count. FERRY_ERR_INVALID if none has come. path and why may be NULL. */
FERRY_API ferry_status ferry_device_path(ferry_comm comm, int peer, ferry_path *path,
                                         const char **why);

/* The way to copy that this node's ranks have found fastest, a line for each kind of message that
 * they have sent each other. Writes at most capacity bytes, with a final 0; *length, if given, gets
 * the length of the whole text. */
FERRY_API ferry_status ferry_copy_ways(char *text, size_t capacity, size_t *length);

#ifdef __cplusplus
}
#endif

#endif
