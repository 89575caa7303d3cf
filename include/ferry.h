/* Ferry: collectives and point-to-point messages on host and GPU buffers. See ferry(7). */
#ifndef FERRY_H
#define FERRY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define FERRY_API __attribute__((visibility("default")))
#else
#define FERRY_API
#endif

#define FERRY_VERSION_MAJOR 0
#define FERRY_VERSION_MINOR 2
#define FERRY_VERSION_PATCH 0

typedef struct ferry_comm_s *ferry_comm;
typedef struct ferry_request_s *ferry_request;
typedef struct ferry_layout_s ferry_layout;

/* INVALID and TRUNCATED leave the communicator usable. MISMATCH, TIMEOUT and PEER_LOST reach
 * every member, and later calls on that communicator fail at once. */
typedef enum {
  FERRY_OK = 0,
  FERRY_ERR_INVALID = 1,     /* a bad argument or setting; nothing was started */
  FERRY_ERR_MISMATCH = 2,    /* ranks made calls that do not agree */
  FERRY_ERR_TRUNCATED = 3,   /* a message was larger than its receive */
  FERRY_ERR_TIMEOUT = 4,     /* FERRY_TIMEOUT ran out */
  FERRY_ERR_PEER_LOST = 5,   /* a rank died, aborted or cannot be reached */
  FERRY_ERR_UNSUPPORTED = 6, /* valid, but not in this build or on this machine */
  FERRY_ERR_SYSTEM = 7       /* the operating system, MPI, UCX or CUDA failed */
} ferry_status;

/* Types and operators from this value up are made at run time. */
#define FERRY_FIRST_RUNTIME_VALUE 1024

typedef int32_t ferry_dtype;
enum {
  FERRY_BYTE = 1, /* opaque data: only the bitwise operators apply */
  FERRY_BOOL = 2, /* one byte; any value but 0 is true */
  FERRY_INT8 = 3,
  FERRY_INT16 = 4,
  FERRY_INT32 = 5,
  FERRY_INT64 = 6,
  FERRY_UINT8 = 7,
  FERRY_UINT16 = 8,
  FERRY_UINT32 = 9,
  FERRY_UINT64 = 10,
  FERRY_FLOAT16 = 11,
  FERRY_BFLOAT16 = 12,
  FERRY_FLOAT32 = 13,
  FERRY_FLOAT64 = 14,
  FERRY_COMPLEX64 = 15,     /* two floats */
  FERRY_COMPLEX128 = 16,    /* two doubles */
  FERRY_FLOAT64_INT64 = 17, /* ferry_float64_int64, for FERRY_MINLOC and FERRY_MAXLOC */
  FERRY_FLOAT8_E4M3 = 18,   /* has no infinity: a result stops at 448 */
  FERRY_FLOAT8_E5M2 = 19
};

typedef struct {
  double value;
  int64_t index;
} ferry_float64_int64;

/* Numbered apart from the types, so that swapping the two arguments is caught. */
typedef int32_t ferry_op;
enum {
  FERRY_SUM = 101,
  FERRY_AVG = 102,
  FERRY_PROD = 103,
  FERRY_MIN = 104,
  FERRY_MAX = 105,
  FERRY_BAND = 106,
  FERRY_BOR = 107,
  FERRY_BXOR = 108,
  FERRY_MINLOC = 109, /* the lowest index wins a tie */
  FERRY_MAXLOC = 110
};

/* None of these is -1 or -2, whose meanings differ between MPI libraries: see
 * ferry_peer_from_mpi. */
enum {
  FERRY_ANY_SOURCE = -101,
  FERRY_ANY_TAG = -102,
  FERRY_NO_PEER = -103, /* a send or receive that does nothing, as at a domain's edge */
  FERRY_NO_COLOR = -104
};

/* ---- Starting and stopping ---- */

/* Starts MPI unless the program has. <ferry/mpi.h> starts Ferry on any MPI communicator. */
FERRY_API ferry_status ferry_init(ferry_comm *world);
/* Collective. Destroys the communicators that are left; ends MPI only if Ferry started it. */
FERRY_API ferry_status ferry_finalize(void);

/* This thread's last failure, in words; valid until its next failure. */
FERRY_API const char *ferry_last_error(void);
/* "FERRY_ERR_INVALID" and so on. */
FERRY_API const char *ferry_status_name(ferry_status status);

/* Bytes in one element, or 0 if dtype is not a type. */
FERRY_API size_t ferry_dtype_size(ferry_dtype dtype);
/* An operator that multiplies each rank's input by scale, then sums. Local. For floating-point
 * and complex types; every rank must use the same scale. */
FERRY_API ferry_status ferry_op_scaled_sum(double scale, ferry_op *op);
/* Calls that are already posted with op are not affected. */
FERRY_API ferry_status ferry_op_destroy(ferry_op op);

/* ---- Communicators ---- */

/* Both give -1 if comm is not a communicator. */
FERRY_API int ferry_rank(ferry_comm comm);
FERRY_API int ferry_size(ferry_comm comm);

/* The next four are collective over parent. A rank that joins no child gets NULL. */
FERRY_API ferry_status ferry_comm_split(ferry_comm parent, int color, int key, ferry_comm *child);
FERRY_API ferry_status ferry_comm_dup(ferry_comm parent, ferry_comm *child);
/* The listed ranks of parent, in ascending order. Ranks may pass different lists, to make several
 * groups at once, but every rank on a list must pass that list. */
FERRY_API ferry_status ferry_comm_subgroup(ferry_comm parent, const int *ranks, size_t n,
                                           ferry_comm *child);
/* Consecutive blocks of block_size ranks, which must divide parent's size. */
FERRY_API ferry_status ferry_comm_split_blocks(ferry_comm parent, int block_size,
                                               ferry_comm *child);
/* Local. Refused while a request on comm is still running. */
FERRY_API ferry_status ferry_comm_destroy(ferry_comm comm);

/* Gives FERRY_NO_PEER if that rank of from is not a member of to. */
FERRY_API ferry_status ferry_comm_translate_rank(ferry_comm from, int rank, ferry_comm to,
                                                 int *translated);
/* Later calls start after the work queued on this stream when they are posted. NULL, the default,
 * is the legacy stream. Children inherit the stream. */
FERRY_API ferry_status ferry_comm_set_stream(ferry_comm comm, void *cuda_stream);

/* Local: what this rank's errors and traces call comm. At most 63 bytes. */
FERRY_API ferry_status ferry_comm_set_name(ferry_comm comm, const char *name);
/* Valid until comm is renamed or destroyed; NULL if comm is not a communicator. */
FERRY_API const char *ferry_comm_name(ferry_comm comm);
/* Local: the deadline of this rank's waits on comm, or none if negative. Children inherit it. */
FERRY_API ferry_status ferry_comm_set_timeout(ferry_comm comm, double seconds);

/* ---- When things go wrong ---- */

/* Local: FERRY_OK, or the failure that has ended comm. */
FERRY_API ferry_status ferry_comm_status(ferry_comm comm);
/* Local, and safe from any thread: ends comm with FERRY_ERR_PEER_LOST on every member, and every
 * call that is waiting on it. reason may be NULL. */
FERRY_API ferry_status ferry_comm_abort(ferry_comm comm, const char *reason);
/* Collective over the surviving members of parent, whether or not it has failed: gives them a
 * working communicator, in the same order. Members that are lost, or have not called this by
 * parent's deadline, are left out. It needs a majority, so if the network has split the members
 * into groups, it succeeds in at most one. */
FERRY_API ferry_status ferry_comm_shrink(ferry_comm parent, ferry_comm *child);
/* A barrier with its own deadline, or comm's if seconds is 0, or none if it is negative. Its
 * FERRY_ERR_TIMEOUT names the ranks that have not arrived. */
FERRY_API ferry_status ferry_monitored_barrier(ferry_comm comm, double seconds);

/* ---- Collectives ----
 * request == NULL blocks; otherwise the call returns at once and *request tracks it.
 * count is in elements, per rank for scatter, gather, all_gather, all_to_all and reduce_scatter.
 * In place is in == out or, where one buffer is larger, the rank's own block of that buffer.
 * Arguments that only the root uses are ignored elsewhere. */

FERRY_API ferry_status ferry_barrier(ferry_comm comm, ferry_request *request);
FERRY_API ferry_status ferry_broadcast(ferry_comm comm, void *buffer, size_t count,
                                       ferry_dtype dtype, int root, ferry_request *request);
FERRY_API ferry_status ferry_scatter(ferry_comm comm, const void *in, void *out, size_t count,
                                     ferry_dtype dtype, int root, ferry_request *request);
FERRY_API ferry_status ferry_gather(ferry_comm comm, const void *in, void *out, size_t count,
                                    ferry_dtype dtype, int root, ferry_request *request);
FERRY_API ferry_status ferry_all_gather(ferry_comm comm, const void *in, void *out, size_t count,
                                        ferry_dtype dtype, ferry_request *request);
FERRY_API ferry_status ferry_all_to_all(ferry_comm comm, const void *in, void *out, size_t count,
                                        ferry_dtype dtype, ferry_request *request);
FERRY_API ferry_status ferry_reduce(ferry_comm comm, const void *in, void *out, size_t count,
                                    ferry_dtype dtype, ferry_op op, int root,
                                    ferry_request *request);
FERRY_API ferry_status ferry_all_reduce(ferry_comm comm, const void *in, void *out, size_t count,
                                        ferry_dtype dtype, ferry_op op, ferry_request *request);
FERRY_API ferry_status ferry_reduce_scatter(ferry_comm comm, const void *in, void *out,
                                            size_t count, ferry_dtype dtype, ferry_op op,
                                            ferry_request *request);
/* Rank r gets the reduction of ranks 0 to r. */
FERRY_API ferry_status ferry_scan(ferry_comm comm, const void *in, void *out, size_t count,
                                  ferry_dtype dtype, ferry_op op, ferry_request *request);
/* Rank r gets the reduction of ranks 0 to r - 1; rank 0 gets the operator's identity. */
FERRY_API ferry_status ferry_exscan(ferry_comm comm, const void *in, void *out, size_t count,
                                    ferry_dtype dtype, ferry_op op, ferry_request *request);

/* Blocks of differing sizes. Counts and offsets are in elements, one entry for each rank; NULL
 * offsets mean packed. The arrays may be reused as soon as the call returns. */

FERRY_API ferry_status ferry_scatterv(ferry_comm comm, const void *in, const size_t *in_counts,
                                      const size_t *in_offsets, void *out, size_t out_count,
                                      ferry_dtype dtype, int root, ferry_request *request);
FERRY_API ferry_status ferry_gatherv(ferry_comm comm, const void *in, size_t in_count, void *out,
                                     const size_t *out_counts, const size_t *out_offsets,
                                     ferry_dtype dtype, int root, ferry_request *request);
FERRY_API ferry_status ferry_all_gatherv(ferry_comm comm, const void *in, size_t in_count,
                                         void *out, const size_t *out_counts,
                                         const size_t *out_offsets, ferry_dtype dtype,
                                         ferry_request *request);
FERRY_API ferry_status ferry_all_to_allv(ferry_comm comm, const void *in, const size_t *in_counts,
                                         const size_t *in_offsets, void *out,
                                         const size_t *out_counts, const size_t *out_offsets,
                                         ferry_dtype dtype, ferry_request *request);
FERRY_API ferry_status ferry_reduce_scatterv(ferry_comm comm, const void *in,
                                             const size_t *in_counts, const size_t *in_offsets,
                                             void *out, size_t out_count, ferry_dtype dtype,
                                             ferry_op op, ferry_request *request);

/* ---- Point to point ----
 * Messages between a pair match by tag (0 to 2^31 - 1), in posting order. Both sides name the same
 * type, or one names FERRY_BYTE. A receive may be larger than its message; a smaller one gets
 * FERRY_ERR_TRUNCATED and its buffer is left untouched. A send may wait for its receive.
 * Here too, request == NULL blocks. */

typedef struct {
  int source, tag;
  size_t count; /* the message's true length, in the receive's elements */
  ferry_status status;
  int reserved[3];
} ferry_message;

/* got may be NULL; otherwise it must live until the receive completes. */
FERRY_API ferry_status ferry_send(ferry_comm comm, const void *buffer, size_t count,
                                  ferry_dtype dtype, int peer, int tag);
FERRY_API ferry_status ferry_recv(ferry_comm comm, void *buffer, size_t count, ferry_dtype dtype,
                                  int peer, int tag, ferry_message *got);
FERRY_API ferry_status ferry_isend(ferry_comm comm, const void *buffer, size_t count,
                                   ferry_dtype dtype, int peer, int tag, ferry_request *request);
/* As ferry_isend, but complete only once a receive has matched it. */
FERRY_API ferry_status ferry_issend(ferry_comm comm, const void *buffer, size_t count,
                                    ferry_dtype dtype, int peer, int tag, ferry_request *request);
FERRY_API ferry_status ferry_irecv(ferry_comm comm, void *buffer, size_t count, ferry_dtype dtype,
                                   int peer, int tag, ferry_message *got, ferry_request *request);

/* Describes the message that such a receive would get, and leaves it waiting. */
FERRY_API ferry_status ferry_probe(ferry_comm comm, ferry_dtype dtype, int peer, int tag,
                                   ferry_message *got);
FERRY_API ferry_status ferry_iprobe(ferry_comm comm, ferry_dtype dtype, int peer, int tag,
                                    ferry_message *got, int *found);

typedef enum { FERRY_SEND = 1, FERRY_RECV = 2 } ferry_p2p_kind;

typedef struct {
  ferry_p2p_kind kind;
  void *buffer;
  size_t count;
  ferry_dtype dtype;
  int peer, tag;
  const ferry_layout *layout; /* NULL = contiguous; else see <ferry/layout.h> */
  ferry_message *got;         /* optional, receives only */
  uint64_t reserved[2];       /* must be zero */
} ferry_p2p;

/* Posts all n together, so their order cannot deadlock. ops may be reused on return. */
FERRY_API ferry_status ferry_batch_isend_irecv(ferry_comm comm, const ferry_p2p *ops, size_t n,
                                               ferry_request *request);

/* ---- Requests ----
 * A request that has finished, successfully or not, is released and set to NULL. A NULL request
 * counts as finished. */

FERRY_API ferry_status ferry_wait(ferry_request *request);
FERRY_API ferry_status ferry_test(ferry_request *request, int *done);
/* Waits for at most seconds. If *done is 0, the status is FERRY_OK and the request remains. */
FERRY_API ferry_status ferry_wait_for(ferry_request *request, double seconds, int *done);
/* Finishes all n, and returns the first failure among them. */
FERRY_API ferry_status ferry_wait_all(ferry_request *requests, size_t n);
/* Finishes one and returns its status. *index is n if all are NULL. */
FERRY_API ferry_status ferry_wait_any(ferry_request *requests, size_t n, size_t *index);
/* Withdraws and releases a single receive that no message has matched. If one has, *cancelled is 0
 * and the request must still be waited for. */
FERRY_API ferry_status ferry_cancel(ferry_request *request, int *cancelled);

#ifdef __cplusplus
}
#endif

#endif
