/* Reductions with an operator of the caller's own. See ferry_op_create(3). */
#ifndef FERRY_CUSTOM_H
#define FERRY_CUSTOM_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* higher[i] = lower[i] op higher[i], in host memory. It may run on another thread, and must not
 * call Ferry. */
typedef void (*ferry_combine)(const void *lower, void *higher, size_t elements, void *context);

/* Local. The operator must be associative and need not commute: operands are combined in rank
 * order. Pass it with FERRY_BYTE and a count in bytes, or with a type of element_bytes.
 * ferry_op_destroy ends it. */
FERRY_API ferry_status ferry_op_create(ferry_combine combine, size_t element_bytes, void *context,
                                       ferry_op *op);

#ifdef __cplusplus
}
#endif

#endif
