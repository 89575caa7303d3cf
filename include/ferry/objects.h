/* Collectives on bytes whose length only the sender knows. See ferry_broadcast_objects(3). */
#ifndef FERRY_OBJECTS_H
#define FERRY_OBJECTS_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One that is sent may be in host or device memory. One that is received is new host memory, for
 * ferry_free_objects; its data is NULL if it is empty. */
typedef struct {
  void *data;
  size_t bytes;
} ferry_object;

/* These block, and change no output unless they succeed. A list has an entry for each rank, and
 * only the root's is looked at in scatter and gather. */

/* The root's n objects are sent and stay its own; the other ranks receive into theirs. */
FERRY_API ferry_status ferry_broadcast_objects(ferry_comm comm, ferry_object *objects, size_t n,
                                               int root);
FERRY_API ferry_status ferry_scatter_objects(ferry_comm comm, const ferry_object *in_list,
                                             ferry_object *out, int root);
FERRY_API ferry_status ferry_gather_objects(ferry_comm comm, const ferry_object *in,
                                            ferry_object *out_list, int root);
FERRY_API ferry_status ferry_all_gather_objects(ferry_comm comm, const ferry_object *in,
                                                ferry_object *out_list);

/* Frees n received objects and leaves them empty. Needs no running Ferry. NULL is ignored. */
FERRY_API void ferry_free_objects(ferry_object *objects, size_t n);

#ifdef __cplusplus
}
#endif

#endif
