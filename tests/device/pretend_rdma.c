/* Preloaded, it makes UCX's cuda_ipc lanes read as InfiniBand ones. Ferry then routes as it would
 * with GPUDirect RDMA, and UCX still carries the bytes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ucp_ep_print_info(void* endpoint, FILE* stream) {
  void (*real)(void*, FILE*) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "ucp_ep_print_info");
  char* text = NULL;
  size_t bytes = 0;
  FILE* copy = open_memstream(&text, &bytes);
  real(endpoint, copy);
  fclose(copy);
  const char before[] = ":cuda_ipc/";
  const char after[] = ":rc_verbs/";
  for (char* at = text; (at = strstr(at, before)) != NULL;) memcpy(at, after, sizeof after - 1);
  fputs(text, stream);
  free(text);
}
