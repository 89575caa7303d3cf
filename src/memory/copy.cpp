#include "memory/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace ferry {
namespace {

constexpr size_t line = 64;

// `copy_lines` gets the whole cache lines of the target.
template <typename CopyLines>
void copy_by_lines(CopyLines copy_lines, std::byte* target, const std::byte* source, size_t bytes) {
  const size_t head = std::min(bytes, -reinterpret_cast<uintptr_t>(target) % line);
  const size_t body = (bytes - head) / line * line;
  copy_bytes(target, source, head);
  copy_lines(target + head, source + head, body);
  copy_bytes(target + head + body, source + head + body, bytes - head - body);
}

#if defined(__x86_64__)
template <Stores stores>
[[gnu::target("avx")]] void copy_lines(std::byte* target, const std::byte* source, size_t bytes) {
  for (size_t at = 0; at < bytes; at += line) {
    const auto* from = reinterpret_cast<const __m256i*>(source + at);
    auto* to = reinterpret_cast<__m256i*>(target + at);
    const __m256i low = _mm256_loadu_si256(from);
    const __m256i high = _mm256_loadu_si256(from + 1);
    if constexpr (stores == Stores::streaming) {
      _mm256_stream_si256(to, low);
      _mm256_stream_si256(to + 1, high);
    } else {
      _mm256_store_si256(to, low);
      _mm256_store_si256(to + 1, high);
    }
  }
}

// A string move is slow if the target's offset in its page is less than a cache line past the
// source's, because the processor suspects an overlap.
bool suits_string_move(const std::byte* target, const std::byte* source) {
  const size_t lead =
      (reinterpret_cast<uintptr_t>(target) - reinterpret_cast<uintptr_t>(source)) % (4 * KiB);
  return lead == 0 || lead >= line;
}
#elif defined(__aarch64__)
void stream_lines(std::byte* target, const std::byte* source, size_t bytes) {
  for (size_t at = 0; at < bytes; at += line) {
    asm volatile("ldp q0, q1, [%1]; ldp q2, q3, [%1, 32]; stnp q0, q1, [%0]; stnp q2, q3, [%0, 32]"
                 :
                 : "r"(target + at), "r"(source + at)
                 : "v0", "v1", "v2", "v3", "memory");
  }
}
#endif

}  // namespace

void long_copy([[maybe_unused]] Stores stores, std::byte* target, const std::byte* source,
               size_t bytes) {
#if defined(__x86_64__)
  // The instruction itself, because C libraries differ in which one their memcpy chooses.
  if (stores == Stores::string && suits_string_move(target, source)) {
    asm volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(bytes) : : "memory");
    return;
  }
  if (__builtin_cpu_supports("avx")) {
    if (stores != Stores::streaming)
      return copy_by_lines(copy_lines<Stores::vector>, target, source, bytes);
    copy_by_lines(copy_lines<Stores::streaming>, target, source, bytes);
    return _mm_sfence();
  }
#elif defined(__aarch64__)
  // A later release store orders these like any others.
  if (stores == Stores::streaming) return copy_by_lines(stream_lines, target, source, bytes);
#endif
  std::memcpy(target, source, bytes);
}

}  // namespace ferry
