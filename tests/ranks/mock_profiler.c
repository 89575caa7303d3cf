/* Takes a profiler's place behind NVTX, and prints the ranges that it is told of. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static nvtxRangeId_t begin_range(const char* text) {
  static unsigned ranges;
  (void)fprintf(stderr, "range %u begins: %s\n", ++ranges, text);
  return ranges;
}

static void end_range(nvtxRangeId_t range) {
  (void)fprintf(stderr, "range %u ends\n", (unsigned)range);
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t tables) {
  const NvtxExportTableCallbacks* callbacks = tables(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table = NULL;
  unsigned size = 0;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
  *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)begin_range;
  *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end_range;
  return 1;
}
