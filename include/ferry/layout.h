/* Strided views of a buffer, such as a halo face, for ferry_p2p. See ferry_layout_strided(3). */
#ifndef FERRY_LAYOUT_H
#define FERRY_LAYOUT_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FERRY_MAX_DIMS 16

/* The order in which a view's elements travel. */
typedef enum {
  FERRY_ORDER_C = 1,      /* the last index varies fastest */
  FERRY_ORDER_FORTRAN = 2 /* the first index varies fastest */
} ferry_order;

/* Making a layout is local, and needs no running Ferry. */

/* Element (i, j, ...) lies i * byte_strides[0] + j * byte_strides[1] + ... bytes after the buffer's
 * address. Strides may be negative; for a send they may also make elements repeat. */
FERRY_API ferry_status ferry_layout_strided(int dims, const size_t *extents,
                                            const ptrdiff_t *byte_strides, ferry_order order,
                                            ferry_dtype dtype, ferry_layout **layout);
/* The box of extents that begins at starts, counted from 0, in a dense array of sizes. */
FERRY_API ferry_status ferry_layout_subarray(int dims, const size_t *sizes, const size_t *extents,
                                             const size_t *starts, ferry_order order,
                                             ferry_dtype dtype, ferry_layout **layout);
/* Calls that are already posted with layout are not affected. NULL is ignored. */
FERRY_API ferry_status ferry_layout_destroy(ferry_layout *layout);

/* The count and the type that go with the view; both are 0 if it is not a layout. */
FERRY_API size_t ferry_layout_count(const ferry_layout *layout);
FERRY_API ferry_dtype ferry_layout_dtype(const ferry_layout *layout);

/* Local copies between a view and packed elements, each in host or device memory. They start after
 * the work on comm's stream, and are complete on return. */
FERRY_API ferry_status ferry_pack(ferry_comm comm, const void *buffer, const ferry_layout *layout,
                                  void *packed);
FERRY_API ferry_status ferry_unpack(ferry_comm comm, const void *packed, void *buffer,
                                    const ferry_layout *layout);

#ifdef __cplusplus
}
#endif

#endif
