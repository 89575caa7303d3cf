// Ranges in the timeline of a CUDA profiler, through NVTX.
#pragma once

#include <cstdint>

namespace ferry {

// False in a build without CUDA, where the other two do nothing.
bool profiler_is_attached();
uint64_t begin_profiler_range(const char* text);
void end_profiler_range(uint64_t range);

}  // namespace ferry
