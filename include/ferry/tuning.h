/* Which algorithm a collective uses, and changing that. See ferry_comm_set_tuning(3). */
#ifndef FERRY_TUNING_H
#define FERRY_TUNING_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. text has the form of a tuning file, and takes the place of FERRY_TUNING's on comm
 * alone; NULL restores that. Texts that differ in meaning are FERRY_ERR_MISMATCH. */
FERRY_API ferry_status ferry_comm_set_tuning(ferry_comm comm, const char *text);

/* Local. The algorithm that a collective such as "all_reduce" would use on comm now, or "none" if
 * comm has one rank. For a v-form, count is the mean over the ranks. The name lasts for ever. */
FERRY_API ferry_status ferry_comm_get_algorithm(ferry_comm comm, const char *operation,
                                                size_t count, ferry_dtype dtype,
                                                const char **algorithm);

/* Local. How many nodes comm's ranks are on, as a tuning file counts them. */
FERRY_API ferry_status ferry_comm_count_nodes(ferry_comm comm, int *nodes);

/* The algorithms that serve a collective: count up from 0 until it gives NULL. */
FERRY_API const char *ferry_algorithm_name(const char *operation, int index);

#ifdef __cplusplus
}
#endif

#endif
