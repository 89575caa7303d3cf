// Test data that any rank can make for any other, and what reducing it must give.
#pragma once

#include <ferry.h>

#include <cstdint>
#include <cstring>
#include <vector>

namespace ranks {

inline constexpr size_t KiB = 1024;
inline constexpr size_t MiB = 1024 * KiB;

using Bytes = std::vector<uint8_t>;

template <typename T>
Bytes bytes_of(const std::vector<T>& values) {
  const auto* start = reinterpret_cast<const uint8_t*>(values.data());
  return {start, start + values.size() * sizeof(T)};
}

uint64_t mix(uint64_t value);

template <typename... Rest>
uint64_t mix(uint64_t first, uint64_t second, Rest... rest) {
  return mix(mix(first) + second, static_cast<uint64_t>(rest)...);
}

// Differs by position, and with each of the other arguments.
void write_pattern(uint8_t* target, size_t bytes, uint64_t stream);
Bytes pattern(size_t bytes, int rank, int label = 0);

// Elements of FERRY_FLOAT16 to FERRY_FLOAT64, rounded to nearest even.
Bytes encode_reals(ferry_dtype dtype, const std::vector<double>& values);
double decode_real(ferry_dtype dtype, const uint8_t* element);

// Stands for an operator from ferry_op_scaled_sum(test_scale).
inline constexpr ferry_op scaled_sum = 0;
inline constexpr double test_scale = -0.75;

bool applies(ferry_op op, ferry_dtype dtype);

// Inputs are chosen so that every order of combining them gives the same bits.
struct Reduction {
  ferry_dtype dtype;
  ferry_op op;
  uint64_t stream;

  void write_input(uint8_t* target, size_t count, int rank) const;
  // Of ranks 0 to contributors - 1; of none, the identity.
  void write_result(uint8_t* target, size_t count, int contributors) const;
};

}  // namespace ranks
