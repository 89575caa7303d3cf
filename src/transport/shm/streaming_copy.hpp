#pragma once

#include <cstddef>

namespace ferry {

// memcpy with stores that go past the cache, ordered before any later store. Where the processor
// has no such stores, plain memcpy.
void streaming_copy(std::byte* target, const std::byte* source, size_t bytes);

}  // namespace ferry
