// Helpers that treat plain data as bytes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace ferry {

using Bytes = std::span<const std::byte>;

template <typename Plain>
Bytes bytes_of(const Plain& value) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  return {reinterpret_cast<const std::byte*>(&value), sizeof value};
}

template <typename Plain>
Plain read_as(Bytes bytes) {
  Plain value{};
  if (bytes.size() >= sizeof value) std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

inline Bytes bytes_of_text(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Like memcpy, but inline for one or two scalars. The pointers may be null if the length is 0.
[[gnu::always_inline]] inline void copy_bytes(std::byte* target, const std::byte* source,
                                              size_t bytes) {
  if (bytes >= 8 && bytes <= 16) {
    std::memcpy(target, source, 8);
    std::memcpy(target + bytes - 8, source + bytes - 8, 8);
  } else if (bytes != 0) {
    // Knowing a bound on the length, g++ would copy with `rep movs`, which is slow to start.
    asm("" : "+r"(bytes));
    std::memcpy(target, source, bytes);
  }
}

constexpr size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Folds a value into a running digest (the finaliser of SplitMix64).
constexpr uint64_t mix(uint64_t digest, uint64_t value) {
  uint64_t x = (digest ^ value) + 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

constexpr uint64_t mix_text(uint64_t digest, std::string_view text) {
  for (const char letter : text) digest = mix(digest, static_cast<unsigned char>(letter));
  return digest;
}

inline bool address_in(Bytes memory, const std::byte* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(memory.data()) <
         memory.size();
}

}  // namespace ferry
