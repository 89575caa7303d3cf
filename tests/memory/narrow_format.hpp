// The formats of 8 and 16 bits by arithmetic, not by the bit tricks that the library uses.
#pragma once

#include <ferry.h>

#include <algorithm>
#include <cmath>

namespace ferry::test {

class NarrowFormat {
 public:
  explicit NarrowFormat(ferry_dtype dtype)
      : sign_(dtype >= FERRY_FLOAT8_E4M3 ? 0x80 : 0x8000),
        fraction_(dtype == FERRY_FLOAT16       ? 10
                  : dtype == FERRY_BFLOAT16    ? 7
                  : dtype == FERRY_FLOAT8_E4M3 ? 3
                                               : 2),
        bias_((sign_ >> (fraction_ + 1)) - 1),
        saturates_(dtype == FERRY_FLOAT8_E4M3) {}

  int sign() const { return sign_; }
  int largest() const { return saturates_ ? 0x7e : sign_ - (1 << fraction_) - 1; }

  float decode(int bits) const {
    const int magnitude = bits & (sign_ - 1);
    const int field = std::max(magnitude >> fraction_, 1);
    const auto units = static_cast<float>(magnitude - ((field - 1) << fraction_));
    float value = std::ldexp(units, field - bias_ - fraction_);
    if (magnitude > largest()) value = magnitude == largest() + 1 && !saturates_ ? INFINITY : NAN;
    return (bits & sign_) != 0 ? -value : value;
  }

  int encode(double value) const {
    if (std::isnan(value)) return (largest() + 1) | 1 << (fraction_ - 1);
    const double magnitude = std::min(std::fabs(value), std::ldexp(1.0, bias_ + 2));
    const int exponent = std::ilogb(std::max(magnitude, std::ldexp(1.0, 1 - bias_)));
    const auto units = static_cast<int>(std::rint(std::ldexp(magnitude, fraction_ - exponent)));
    const int rounded =
        std::min(((exponent + bias_ - 1) << fraction_) + units, largest() + (saturates_ ? 0 : 1));
    return (std::signbit(value) ? sign_ : 0) | rounded;
  }

 private:
  int sign_, fraction_, bias_;
  bool saturates_;
};

}  // namespace ferry::test
