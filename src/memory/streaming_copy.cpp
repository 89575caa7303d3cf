#include "memory/streaming_copy.hpp"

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

[[gnu::target("avx")]] void stream_lines_avx(std::byte* target, const std::byte* source,
                                             size_t bytes) {
  for (size_t at = 0; at < bytes; at += line) {
    const auto* from = reinterpret_cast<const __m256i*>(source + at);
    auto* to = reinterpret_cast<__m256i*>(target + at);
    const __m256i low = _mm256_loadu_si256(from);
    const __m256i high = _mm256_loadu_si256(from + 1);
    _mm256_stream_si256(to, low);
    _mm256_stream_si256(to + 1, high);
  }
}

void stream_lines_sse2(std::byte* target, const std::byte* source, size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(target + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + at)));
  }
}

}  // namespace

void streaming_copy(std::byte* target, const std::byte* source, size_t bytes) {
  const size_t head = std::min(bytes, -reinterpret_cast<uintptr_t>(target) % line);
  const size_t body = (bytes - head) / line * line;
  std::memcpy(target, source, head);
  const auto stream_lines = __builtin_cpu_supports("avx") ? stream_lines_avx : stream_lines_sse2;
  stream_lines(target + head, source + head, body);
  std::memcpy(target + head + body, source + head + body, bytes - head - body);
  _mm_sfence();
}
#else
void streaming_copy(std::byte* target, const std::byte* source, size_t bytes) {
  std::memcpy(target, source, bytes);
}
#endif

}  // namespace ferry
