#pragma once

#include <cstddef>

#include "base/bytes.hpp"
#include "base/types.hpp"

namespace ferry {

// memcpy with stores that go past the cache, ordered before any later store. Where the processor
// has no such stores, plain memcpy.
void streaming_copy(std::byte* target, const std::byte* source, size_t bytes);

// Copies part of an output of `output_bytes`. One that would only push everything else out of the
// cache, and then itself, goes straight to memory.
inline void copy_to_output(std::byte* target, const std::byte* source, size_t bytes,
                           size_t output_bytes) {
  constexpr size_t too_large_for_the_cache = 4 * MiB;
  if (output_bytes < too_large_for_the_cache) return copy_bytes(target, source, bytes);
  streaming_copy(target, source, bytes);
}

}  // namespace ferry
