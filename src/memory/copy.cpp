#include "memory/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace ferry {

#if defined(__x86_64__)
namespace {

constexpr size_t line = 64;

bool is_zen5_or_later() {
  unsigned signature = 0, ebx = 0, ecx = 0, edx = 0;
  __builtin_cpu_init();
  if (!__builtin_cpu_is("amd") || !__get_cpuid(1, &signature, &ebx, &ecx, &edx)) return false;
  const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  return family >= 0x1a;
}

const bool string_moves_skip_fetching = is_zen5_or_later();

// Uses the instruction directly, because C libraries differ in which one their memcpy chooses.
void string_move(std::byte* target, const std::byte* source, size_t bytes) {
  asm volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(bytes) : : "memory");
}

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

// A shorter string move does not repay its start-up cost. It is also slow if the target's offset in
// its page is less than a cache line past the source's, because the processor suspects an overlap.
bool overwrites_without_fetching(const std::byte* target, const std::byte* source, size_t bytes) {
  constexpr size_t page = 4 * KiB;
  const size_t lead =
      (reinterpret_cast<uintptr_t>(target) - reinterpret_cast<uintptr_t>(source)) % page;
  return string_moves_skip_fetching && bytes >= page && (lead == 0 || lead >= line);
}

// Where it must fetch the lines first, memcpy's string move is slower between AMD's cores than
// vector moves are.
void long_copy(std::byte* target, const std::byte* source, size_t bytes) {
  if (overwrites_without_fetching(target, source, bytes)) return string_move(target, source, bytes);
  if (!__builtin_cpu_is("amd") || !__builtin_cpu_supports("avx")) {
    return copy_bytes(target, source, bytes);
  }
  copy_by_lines<Stores::plain>(target, source, bytes);
}
#else
void streaming_copy(std::byte* target, const std::byte* source, size_t bytes) {
  std::memcpy(target, source, bytes);
}

bool overwrites_without_fetching(const std::byte*, const std::byte*, size_t) { return false; }

void long_copy(std::byte* target, const std::byte* source, size_t bytes) {
  std::memcpy(target, source, bytes);
}
#endif

}  // namespace ferry
