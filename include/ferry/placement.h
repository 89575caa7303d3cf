/* The cores, GPU and NIC that suit this rank. See ferry_get_placement(3). */
#ifndef FERRY_PLACEMENT_H
#define FERRY_PLACEMENT_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The strings are never NULL, and last until ferry_finalize. */
typedef struct {
  size_t size;          /* set this to sizeof(ferry_placement) */
  const char *cpus;     /* as taskset numbers them, such as "8-47" */
  const char *gpu;      /* a PCI bus id such as "0004:04:00.0", or "" */
  const char *nic;      /* such as "mlx5_0:1", or "" if UCX chooses */
  const char *why;      /* the reasons, in words */
  const char *warnings; /* one on each line, or "" */
  int gpu_ordinal;      /* for cudaSetDevice, or -1 */
  int numa_node;        /* where most of cpus are, or -1 */
} ferry_placement;

/* All three are local, and need ferry_init. */

/* Changes nothing, and never starts CUDA. */
FERRY_API ferry_status ferry_get_placement(ferry_placement *placement);
/* Makes the GPU current on this thread, and starts CUDA if need be. A device that is current
 * already is kept. ordinal may be NULL. UNSUPPORTED if there is no GPU. */
FERRY_API ferry_status ferry_use_gpu(int *ordinal);
/* Binds every thread of this process to cpus, which lie within its binding at ferry_init. */
FERRY_API ferry_status ferry_bind_cpus(void);

#ifdef __cplusplus
}
#endif

#endif
