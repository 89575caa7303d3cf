// A sum of floating-point numbers, or of their products, with no rounding. It is all integer
// arithmetic, so the thread's floating-point modes and flags play no part.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/types.hpp"

namespace ferry {

// Adding two of these word by word adds their values, for up to 2^31 of them.
class ExactSum {
 public:
  static constexpr size_t words = 138;

  // In host memory, of FERRY_FLOAT32 or FERRY_FLOAT64, with any alignment.
  void add_terms(const std::byte* terms, size_t count, ferry_dtype dtype);
  void add_products(const std::byte* x, const std::byte* y, size_t count, ferry_dtype dtype);

  // To the nearest, with ties to even. An exact zero is +0.
  double rounded() const;

 private:
  __extension__ using Wide = unsigned __int128;
  static constexpr int digit_bits = 32;
  // Bit 0 stands for the square of the smallest double. There is room for 2^64 largest products.
  static constexpr int bits_below_doubles = 1074;
  using Digits = std::array<int64_t, words - 3>;

  template <typename Real>
  void add_terms(const std::byte* terms, size_t count);
  template <typename Real>
  void add_products(const std::byte* x, const std::byte* y, size_t count);
  template <typename Real>
  void note_not_finite(const std::byte* x, const std::byte* y, size_t count);
  void add(Wide magnitude, uint32_t place, size_t bits_below_place);
  static void carry(Digits& digits);

  Digits digits_{};  // between calls, all but the last are 0 to 2^32 - 1
  int64_t nans_ = 0, positive_infinities_ = 0, negative_infinities_ = 0;  // 0 or 1 on one rank
};

static_assert(sizeof(ExactSum) == ExactSum::words * sizeof(int64_t));

}  // namespace ferry
