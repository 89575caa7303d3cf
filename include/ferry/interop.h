/* For a layer that stands in for another library, as libferry_mpi.so and ferry.torch do.
 * See ferry_comm_relax(3). */
#ifndef FERRY_INTEROP_H
#define FERRY_INTEROP_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Local. From now on, a wait in which nothing has moved for that long calls ferry_options.progress
 * without pause, and does not sleep unless ranks outnumber cores. */
FERRY_API ferry_status ferry_poll_progress_after(double seconds);

/* Local. The deadline of this thread's waits, in place of each communicator's; none if negative.
 * 0 gives the communicators' back. */
FERRY_API ferry_status ferry_set_thread_timeout(double seconds);

/* Local. Ends Ferry's own thread for good; requests then advance only inside Ferry's calls. */
FERRY_API ferry_status ferry_stop_progress_thread(void);

/* Whether the process has loaded the CUDA driver; until then all memory is the host's. Takes a few
 * nanoseconds, and needs no running Ferry. */
FERRY_API int ferry_cuda_is_loaded(void);

/* Local, but for every member before its first collective on comm. Lets a block be shorter than its
 * receiver says, and blocks overlap in the output. missing has an entry for each rank and lives as
 * long as comm; Ferry sets an entry to the bytes that a short block from that rank lacks. */
FERRY_API ferry_status ferry_comm_relax(ferry_comm comm, size_t *missing);

#ifdef __cplusplus
}
#endif

#endif
