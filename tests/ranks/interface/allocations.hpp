// Counts heap allocations, by standing in front of the C library's malloc.
#pragma once

#include <cstdint>

namespace ranks {

// A sanitizer brings its own malloc, and then nothing is counted.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define RANKS_SANITIZED 1
#else
#define RANKS_SANITIZED 0
#endif

uint64_t allocations_by_this_thread();
uint64_t bytes_allocated_by_this_thread();

}  // namespace ranks
