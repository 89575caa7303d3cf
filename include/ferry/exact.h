/* Sums that depend neither on the number of ranks nor on how the terms are dealt out or ordered.
 * See ferry_sum_exact(3). */
#ifndef FERRY_EXACT_H
#define FERRY_EXACT_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* terms holds `fields` runs of count float32 or float64 values, in host or device memory; count may
 * differ between ranks. sums[f] is the true sum of run f over all ranks, rounded once to the
 * nearest double. */
FERRY_API ferry_status ferry_sum_exact(ferry_comm comm, const void *terms, size_t count,
                                       size_t fields, ferry_dtype dtype, double *sums,
                                       ferry_request *request);
/* The same for the products x[i] * y[i], each taken exactly. */
FERRY_API ferry_status ferry_dot_exact(ferry_comm comm, const void *x, const void *y, size_t count,
                                       ferry_dtype dtype, double *dot, ferry_request *request);

#ifdef __cplusplus
}
#endif

#endif
