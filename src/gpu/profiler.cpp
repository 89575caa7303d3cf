#include "gpu/profiler.hpp"

#include <cstdlib>

#include "config.h"

// Not every CUDA Toolkit comes with NVTX.
#if defined(FERRY_HAVE_CUDA) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

// This is how a profiler tells NVTX of itself.
bool ferry::profiler_is_attached() { return std::getenv("NVTX_INJECTION64_PATH") != nullptr; }
uint64_t ferry::begin_profiler_range(const char* text) { return nvtxRangeStartA(text); }
void ferry::end_profiler_range(uint64_t range) { nvtxRangeEnd(range); }
#else
bool ferry::profiler_is_attached() { return false; }
uint64_t ferry::begin_profiler_range(const char* /*text*/) { return 0; }
void ferry::end_profiler_range(uint64_t /*range*/) {}
#endif
