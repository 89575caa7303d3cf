/* Takes communicators in turn, so that successive collectives overlap.
 * See ferry_round_robin_create(3). */
#ifndef FERRY_ROUND_ROBIN_H
#define FERRY_ROUND_ROBIN_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferry_round_robin_s *ferry_round_robin;

/* All three are local. */

/* The n communicators must agree in size and in this process's rank, and stay the caller's. */
FERRY_API ferry_status ferry_round_robin_create(const ferry_comm *comms, size_t n,
                                                ferry_round_robin *round_robin);
/* The communicator for the next collective; NULL, which every call refuses, for a bad handle. */
FERRY_API ferry_comm ferry_round_robin_next(ferry_round_robin round_robin);
/* NULL is ignored. */
FERRY_API ferry_status ferry_round_robin_destroy(ferry_round_robin round_robin);

#ifdef __cplusplus
}
#endif

#endif
