/* A communicator that its members make alone. See ferry_comm_create_group(3). */
#ifndef FERRY_GROUP_H
#define FERRY_GROUP_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective over the n listed ranks of parent, and over no others. The list includes the caller,
 * is the same on all of them, and gives their order in the child. tag, 0 or more, keeps apart
 * groups that several threads make at once; it has nothing to do with the tags of messages. */
FERRY_API ferry_status ferry_comm_create_group(ferry_comm parent, const int *ranks, size_t n,
                                               int tag, ferry_comm *child);

#ifdef __cplusplus
}
#endif

#endif
