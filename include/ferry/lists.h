/* Many buffers, one operation. See ferry_all_reduce_coalesced(3).
 * All are collective. request == NULL blocks; otherwise *request tracks the call, and the lists,
 * though not their data, may be reused at once. Outputs hold their results only once the request
 * has been released. A call that has to copy device buffers first waits for comm's stream. */
#ifndef FERRY_LISTS_H
#define FERRY_LISTS_H

#include <ferry/params.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Coalesced ----
 * Like one call for each of n tensors, but small ones travel together. Types may differ within a
 * list; every rank passes the same counts and types, in the same order. */

FERRY_API ferry_status ferry_all_reduce_coalesced(ferry_comm comm, const ferry_tensor *tensors,
                                                  size_t n, ferry_op op, ferry_request *request);
FERRY_API ferry_status ferry_broadcast_coalesced(ferry_comm comm, const ferry_tensor *tensors,
                                                 size_t n, int root, ferry_request *request);
/* out[r * n + i] gets in[i] of rank r. */
FERRY_API ferry_status ferry_all_gather_coalesced(ferry_comm comm, const ferry_tensor *in,
                                                  const ferry_tensor *out, size_t n,
                                                  ferry_request *request);

/* ---- A tensor for each rank ----
 * A list has as many entries as comm has ranks, of one type and any counts. Only the root's list is
 * looked at in scatter and gather. In place, the single tensor is the rank's own entry; in
 * all_to_all, the lists are equal. */

FERRY_API ferry_status ferry_scatter_list(ferry_comm comm, const ferry_tensor *in_list,
                                          const ferry_tensor *out, int root,
                                          ferry_request *request);
FERRY_API ferry_status ferry_gather_list(ferry_comm comm, const ferry_tensor *in,
                                         const ferry_tensor *out_list, int root,
                                         ferry_request *request);
FERRY_API ferry_status ferry_all_gather_list(ferry_comm comm, const ferry_tensor *in,
                                             const ferry_tensor *out_list, ferry_request *request);
FERRY_API ferry_status ferry_reduce_scatter_list(ferry_comm comm, const ferry_tensor *in_list,
                                                 const ferry_tensor *out, ferry_op op,
                                                 ferry_request *request);
FERRY_API ferry_status ferry_all_to_all_list(ferry_comm comm, const ferry_tensor *in_list,
                                             const ferry_tensor *out_list, ferry_request *request);

/* ---- Several GPUs in one process ----
 * Every rank passes the same n, and tensor i of rank r takes part as rank r * n + i of a group n
 * times as large. The tensors of a list have one count and type, and may be in any memory. */

FERRY_API ferry_status ferry_broadcast_multigpu(ferry_comm comm, const ferry_tensor *tensors,
                                                size_t n, int root, size_t root_tensor,
                                                ferry_request *request);
FERRY_API ferry_status ferry_all_reduce_multigpu(ferry_comm comm, const ferry_tensor *tensors,
                                                 size_t n, ferry_op op, ferry_request *request);
/* Writes only that one tensor of the root. */
FERRY_API ferry_status ferry_reduce_multigpu(ferry_comm comm, const ferry_tensor *tensors, size_t n,
                                             ferry_op op, int root, size_t root_tensor,
                                             ferry_request *request);
/* Each tensor of out holds a block, as long as one of in, for every rank of the larger group. */
FERRY_API ferry_status ferry_all_gather_multigpu(ferry_comm comm, const ferry_tensor *in,
                                                 const ferry_tensor *out, size_t n,
                                                 ferry_request *request);
/* Each tensor of in holds a block, as long as one of out, for every rank of the larger group. */
FERRY_API ferry_status ferry_reduce_scatter_multigpu(ferry_comm comm, const ferry_tensor *in,
                                                     const ferry_tensor *out, size_t n, ferry_op op,
                                                     ferry_request *request);

#ifdef __cplusplus
}
#endif

#endif
