/* Stands for the CUDA driver, cuDNN or NCCL, as far as their versions go. */
#include <stddef.h>

int mock_version = 12040;
int mock_status = 0;

int cuDriverGetVersion(int* version) {
  *version = mock_version;
  return mock_status;
}

int ncclGetVersion(int* version) { return cuDriverGetVersion(version); }

size_t cudnnGetVersion(void) { return (size_t)mock_version; }
