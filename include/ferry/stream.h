/* Calls that are queued on a CUDA stream, and can be captured in a graph. See
 * ferry_comm_create_on_stream(3). */
#ifndef FERRY_STREAM_H
#define FERRY_STREAM_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective over parent. On the child, every buffer is device or pinned memory, and a call with
 * request == NULL returns once it is queued: later work on the stream sees its result. It may be
 * captured in a CUDA graph. With a request, the host can also test or wait. ferry_comm_set_stream
 * changes the stream. After a failure the stream drains, outputs are filled with all-ones bytes,
 * and ferry_comm_status gives the cause. */
FERRY_API ferry_status ferry_comm_create_on_stream(ferry_comm parent, void *cuda_stream,
                                                   ferry_comm *child);

#ifdef __cplusplus
}
#endif

#endif
