// Copying payloads on the host. Source and target do not overlap.
#pragma once

#include <cstddef>

#include "base/bytes.hpp"
#include "base/types.hpp"

namespace ferry {

// Copies with non-temporal stores, which bypass the cache, and fences them. Falls back to memcpy on
// processors that lack them.
void streaming_copy(std::byte* target, const std::byte* source, size_t bytes);

// Copies cache lines that another core has just written, or will read next.
void long_copy(std::byte* target, const std::byte* source, size_t bytes);

// Whether long_copy would replace the target's lines without first fetching them from the core
// that holds them. That beats streaming stores, however far away that core is.
bool overwrites_without_fetching(const std::byte* target, const std::byte* source, size_t bytes);

[[gnu::always_inline]] inline void plain_copy(std::byte* target, const std::byte* source,
                                              size_t bytes) {
  constexpr size_t longest_short_copy = 2 * KiB;
  if (bytes <= longest_short_copy) return copy_bytes(target, source, bytes);
  long_copy(target, source, bytes);
}

// An output this large would evict everything else from the cache, and still not fit.
inline bool outgrows_the_cache(size_t output_bytes) { return output_bytes >= 4 * MiB; }

// Copies this core's own data into a part of an output of `output_bytes`.
inline void copy_own(std::byte* target, const std::byte* source, size_t bytes,
                     size_t output_bytes) {
  if (outgrows_the_cache(output_bytes)) return streaming_copy(target, source, bytes);
  copy_bytes(target, source, bytes);
}

enum class Stores : bool { plain, streaming };

[[gnu::always_inline]] inline void copy_with(Stores stores, std::byte* target,
                                             const std::byte* source, size_t bytes) {
  if (stores == Stores::streaming) return streaming_copy(target, source, bytes);
  plain_copy(target, source, bytes);
}

inline Stores stores_for_output(size_t output_bytes) {
  return outgrows_the_cache(output_bytes) ? Stores::streaming : Stores::plain;
}

}  // namespace ferry
