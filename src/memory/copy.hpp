// Copying payloads on the host. Source and target do not overlap.
#pragma once

#include <cstddef>

#include "base/bytes.hpp"
#include "base/copy_way.hpp"
#include "base/types.hpp"

namespace ferry {

// Below this, no other instructions repay their start-up or their fence.
inline constexpr size_t shortest_long_copy = 2 * KiB;

// Where a processor lacks those stores, this is memcpy. Streaming stores are fenced.
void long_copy(Stores stores, std::byte* target, const std::byte* source, size_t bytes);

[[gnu::always_inline]] inline void copy_with(Stores stores, std::byte* target,
                                             const std::byte* source, size_t bytes) {
  if (bytes < shortest_long_copy) return copy_bytes(target, source, bytes);
  long_copy(stores, target, source, bytes);
}

// For where nothing has been measured: an output this long is unlikely to stay in a cache.
inline Stores likely_stores_for_output(size_t bytes) {
  return bytes >= 4 * MiB ? Stores::streaming : Stores::vector;
}

}  // namespace ferry
