/* Host memory that the ranks of a node map directly, so that a transfer copies it once.
 * See ferry_alloc(3). */
#ifndef FERRY_ALLOC_H
#define FERRY_ALLOC_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives zeroed, page-aligned memory, or NULL for 0 bytes. Local: ranks allocate what they like, and
 * a call may mix this memory with any other. A forked child does not have it. */
FERRY_API ferry_status ferry_alloc(size_t bytes, void **buffer);

/* Takes NULL, or what ferry_alloc gave. The memory is valid until freed, even after
 * ferry_finalize. */
FERRY_API ferry_status ferry_free(void *buffer);

#ifdef __cplusplus
}
#endif

#endif
