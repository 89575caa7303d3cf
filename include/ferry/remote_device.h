/* Names of a device in another process, such as "rank:1/cuda:0".
 * See ferry_parse_remote_device(3). */
#ifndef FERRY_REMOTE_DEVICE_H
#define FERRY_REMOTE_DEVICE_H

#include <ferry/params.h>

#ifdef __cplusplus
extern "C" {
#endif

/* "cuda" with no ordinal. */
enum { FERRY_DEVICE_CURRENT = -2 };

typedef struct {
  size_t size;      /* set this to sizeof(ferry_remote_device) */
  int rank;         /* or FERRY_NO_PEER */
  int device;       /* a CUDA ordinal, FERRY_DEVICE_HOST or FERRY_DEVICE_CURRENT */
  char worker[128]; /* or "" */
} ferry_remote_device;

/* Reads "rank:N/DEVICE", "WORKER/DEVICE", "DEVICE", or "rank:N" or "WORKER" for its host. DEVICE is
 * "cpu", "cuda" or "cuda:N". Local, and needs no running Ferry. */
FERRY_API ferry_status ferry_parse_remote_device(const char *text, ferry_remote_device *parsed);

#ifdef __cplusplus
}
#endif

#endif
