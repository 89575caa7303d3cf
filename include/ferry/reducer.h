/* Averages gradients over ranks, a bucket at a time, while the backward pass goes on.
 * See ferry_reducer_create(3) and ferry_assign_buckets(3). */
#ifndef FERRY_REDUCER_H
#define FERRY_REDUCER_H

#include <ferry/params.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FERRY_DEFAULT_FIRST_BUCKET_BYTES ((size_t)1 << 20)
#define FERRY_DEFAULT_BUCKET_BYTES ((size_t)25 << 20)

typedef struct ferry_reducer_s *ferry_reducer;

/* Gradients of one type on one device, which are reduced together. */
typedef struct {
  size_t size;     /* sizeof(ferry_bucket) */
  size_t index;    /* buckets start, and end, in this order */
  ferry_comm comm; /* the reducer's own, for a hook's calls */
  void *buffer;    /* the gradients end to end; may be NULL, except in a hook */
  size_t count;    /* of all their elements */
  ferry_dtype dtype;
  int is_last;
  size_t n;
  const size_t *members;         /* their n positions in the reducer's list, ascending */
  const ferry_tensor *gradients; /* the n gradients: parts of buffer, if there is one */
} ferry_bucket;

typedef enum {
  FERRY_HOOK_ALL_REDUCE = 0,    /* the average */
  FERRY_HOOK_FP16_COMPRESS = 1, /* the same, with float32 gradients travelling as float16 */
  FERRY_HOOK_BF16_COMPRESS = 2, /* or as bfloat16 */
  FERRY_HOOK_USER = 3           /* start_hook and end_hook, in place of the sum and the division */
} ferry_hook;

/* What a gradient adds to the average on a rank that did not use its parameter in a step. One that
 * no rank used is left as it was. */
typedef enum {
  FERRY_UNUSED_REFUSED = 0,     /* every gradient must be marked ready */
  FERRY_UNUSED_ADDS_ITSELF = 1, /* whatever it holds */
  FERRY_UNUSED_ADDS_ZERO = 2
} ferry_unused;

/* Hooks and callbacks run inside the reducer's calls, on the caller's thread. They may call Ferry,
 * and query this reducer, but not begin, mark, finish or destroy it. Any status but FERRY_OK ends
 * the reducer on all ranks. */

/* Starts reducing bucket->buffer, and may leave a request for the reducer to finish. */
typedef ferry_status (*ferry_start_hook)(void *context, ferry_bucket *bucket,
                                         ferry_request *request);
/* Runs once that request has finished. Either hook may point bucket->buffer at a result elsewhere,
 * of the same count and type. */
typedef ferry_status (*ferry_end_hook)(void *context, ferry_bucket *bucket);
/* Runs once the bucket's gradients hold their results, while later buckets still travel. Like end
 * hooks, it runs inside ferry_reducer_finish, so in the same order on every rank. */
typedef ferry_status (*ferry_bucket_callback)(void *context, const ferry_bucket *bucket);

/* Start from FERRY_REDUCER_OPTIONS_INIT. Zero is the default of every field but size. */
typedef struct {
  size_t size; /* sizeof(ferry_reducer_options), so that the struct can grow */
  size_t first_bucket_bytes, bucket_bytes;
  /* The gradients of each type lie end to end, as ferry_params_view leaves them, and the buckets
   * are contiguous parts of that vector. They never move. */
  int gradients_as_views;
  ferry_unused unused;
  ferry_hook hook;
  ferry_start_hook start_hook;
  ferry_end_hook end_hook; /* optional */
  ferry_bucket_callback on_bucket_done;
  void *context; /* for those three */
} ferry_reducer_options;

#define FERRY_REDUCER_OPTIONS_INIT                                                             \
  {                                                                                            \
    sizeof(ferry_reducer_options), 0, 0, 0, FERRY_UNUSED_REFUSED, FERRY_HOOK_ALL_REDUCE, NULL, \
        NULL, NULL, NULL                                                                       \
  }

/* Collective. The gradients' memory must outlive the reducer. options may be NULL. The reducer
 * works on a duplicate of comm, so the program's own calls on comm may come at any time. */
FERRY_API ferry_status ferry_reducer_create(ferry_comm comm, const ferry_tensor *gradients,
                                            size_t n, const ferry_reducer_options *options,
                                            ferry_reducer *reducer);
/* Local. In the middle of a step, it ends the reducer on all ranks. NULL is ignored. */
FERRY_API ferry_status ferry_reducer_destroy(ferry_reducer reducer);

/* One step is begin, a mark for each gradient in any order, and finish. */
FERRY_API ferry_status ferry_reducer_begin(ferry_reducer reducer);
/* The gradient is written, or will be by work queued on the stream. Leave it alone until finish
 * returns or its bucket's callback runs. */
FERRY_API ferry_status ferry_reducer_mark_ready(ferry_reducer reducer, size_t index);
/* Where options allow unused parameters. Finish does this for any that are left, but their buckets
 * wait until then. */
FERRY_API ferry_status ferry_reducer_mark_unused(ferry_reducer reducer, size_t index);
/* Collective. Returns when the gradients hold their results. */
FERRY_API ferry_status ferry_reducer_finish(ferry_reducer reducer);

/* Whether any rank marked the gradient ready in the last finished step. */
FERRY_API ferry_status ferry_reducer_was_used(ferry_reducer reducer, size_t index, int *used);
/* The duplicate, to set its stream, name or timeout or to abort it; NULL for a bad reducer. */
FERRY_API ferry_comm ferry_reducer_comm(ferry_reducer reducer);
/* Set bucket->size first. Its pointers are valid until the next finish. */
FERRY_API ferry_status ferry_reducer_get_bucket(ferry_reducer reducer, size_t index,
                                                ferry_bucket *bucket);

typedef struct {
  size_t size;    /* set this to sizeof(ferry_reducer_statistics) */
  uint64_t steps; /* finished */
  size_t gradient_count, gradient_bytes;
  size_t bucket_count;
  size_t extra_bytes;  /* the reducer's own copies of gradients */
  size_t unused_count; /* gradients that no rank used in the last step */
  ferry_hook hook;
  int rebuilt; /* the buckets follow the order of rank 0's marks in the first step */
  /* Means over the steps, on the host's clock. */
  double forward_seconds;       /* from finish to the next begin */
  double backward_seconds;      /* from begin to the last mark */
  double communication_seconds; /* from the first bucket's start to the last one's end */
  double overlap_seconds;       /* from the first bucket's start to the last mark */
} ferry_reducer_statistics;

FERRY_API ferry_status ferry_reducer_get_statistics(ferry_reducer reducer,
                                                    ferry_reducer_statistics *statistics);

/* ---- Bucket assignment alone, equal to PyTorch's. Local, and needs no running Ferry. ---- */

typedef struct {
  size_t first, n; /* the bucket's entries in members */
  size_t limit;    /* that it was filled to; 0 for a sparse tensor */
  uint64_t reserved;
} ferry_bucket_range;

/* limits are in bytes, and the last repeats. sparse and indices are NULL or have n entries: a
 * sparse tensor goes alone; indices relabel the tensors and keep the buckets in closing order.
 * members and buckets need room for n entries. A tensor with NULL data counts as on the host. */
FERRY_API ferry_status ferry_assign_buckets(const ferry_tensor *tensors, size_t n,
                                            const size_t *limits, size_t limit_count,
                                            const int *sparse, const size_t *indices,
                                            size_t *members, ferry_bucket_range *buckets,
                                            size_t *bucket_count);

#ifdef __cplusplus
}
#endif

#endif
