#include "memory/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace ferry {

#if defined(__x86_64__)
namespace {

constexpr size_t line = 64;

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

template <Stores stores>
void copy_by_lines(std::byte* target, const std::byte* source, size_t bytes) {
  const size_t head = std::min(bytes, -reinterpret_cast<uintptr_t>(target) % line);
  const size_t body = (bytes - head) / line * line;
  copy_bytes(target, source, head);
  copy_lines<stores>(target + head, source + head, body);
  copy_bytes(target + head + body, source + head + body, bytes - head - body);
}

}  // namespace

void streaming_copy(std::byte* target, const std::byte* source, size_t bytes) {
  if (!__builtin_cpu_supports("avx")) return copy_bytes(target, source, bytes);
  copy_by_lines<Stores::streaming>(target, source, bytes);
  _mm_sfence();
}

// At these lengths memcpy uses `rep movsb`, which between AMD's cores is slower than vector moves.
void long_copy(std::byte* target, const std::byte* source, size_t bytes) {
  if (!__builtin_cpu_is("amd") || !__builtin_cpu_supports("avx")) {
    return copy_bytes(target, source, bytes);
  }
  copy_by_lines<Stores::plain>(target, source, bytes);
}
#else
void streaming_copy(std::byte* target, const std::byte* source, size_t bytes) {
  std::memcpy(target, source, bytes);
}

void long_copy(std::byte* target, const std::byte* source, size_t bytes) {
  std::memcpy(target, source, bytes);
}
#endif

}  // namespace ferry
