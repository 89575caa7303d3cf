/* The versions of Ferry and of the libraries around it. See ferry_version(3).
 * All of these are local, and need no running Ferry. */
#ifndef FERRY_VERSION_H
#define FERRY_VERSION_H

#include <ferry.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions may add libraries: count up from 0 until ferry_library_name gives NULL. */
typedef enum {
  FERRY_LIBRARY_FERRY = 0,
  FERRY_LIBRARY_MPI = 1,
  FERRY_LIBRARY_UCX = 2,
  FERRY_LIBRARY_HWLOC = 3,
  FERRY_LIBRARY_CUDA = 4,  /* the Toolkit at compile time, the driver at run time */
  FERRY_LIBRARY_CUDNN = 5, /* Ferry uses neither this nor NCCL, and only reports them */
  FERRY_LIBRARY_NCCL = 6
} ferry_library;

/* All zero if there is none. */
typedef struct {
  int major, minor, patch;
} ferry_release;

typedef struct {
  size_t size;            /* set this to sizeof(ferry_library_info) */
  const char *product;    /* what the versions count, such as "MPICH"; never freed */
  ferry_release compiled; /* of the headers that Ferry's build found */
  ferry_release runtime;  /* of the library that this process has or would load */
  int number;             /* runtime as one integer, in the library's own form */
  int available;          /* it was found at run time; for CUDA, Ferry was also built with it */
  int compatible;         /* ferry_releases_compatible(library, compiled, runtime) */
} ferry_library_info;

/* Of the Ferry that is loaded, such as "0.2.0". */
FERRY_API const char *ferry_version(void);

/* "Ferry", "MPI", "UCX", "hwloc", "CUDA", "cuDNN" or "NCCL". */
FERRY_API const char *ferry_library_name(ferry_library library);

/* A library that is absent is no error. CUDA, cuDNN and NCCL are loaded only to answer a question
 * about themselves, and are not started. */
FERRY_API ferry_status ferry_get_library_info(ferry_library library, ferry_library_info *info);

/* Whether code compiled for one release can run on another: the same major, and a minor that is no
 * older. A later CUDA major serves too, and cuDNN before 7 needs the same minor. */
FERRY_API int ferry_releases_compatible(ferry_library library, ferry_release compiled,
                                        ferry_release runtime);

/* Whether the Ferry that is loaded has all that the caller's headers declare. */
static inline int ferry_matches_headers(void) {
  const ferry_release headers = {FERRY_VERSION_MAJOR, FERRY_VERSION_MINOR, FERRY_VERSION_PATCH};
  ferry_library_info info;
  info.size = sizeof info;
  return ferry_get_library_info(FERRY_LIBRARY_FERRY, &info) == FERRY_OK &&
         ferry_releases_compatible(FERRY_LIBRARY_FERRY, headers, info.runtime);
}

#ifdef __cplusplus
}
#endif

#endif
