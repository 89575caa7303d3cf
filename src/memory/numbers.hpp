// The element types that C++ lacks, and conversions that give the same bits on host and GPU.
// Written without branches, so that loops over them vectorise.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

// configure refuses these too, but make can be given other flags.
#if __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__)
#error "Ferry needs IEEE arithmetic: build it without -ffast-math, -Ofast and their parts"
#endif

#ifdef __CUDACC__
#define FERRY_ELEMENTWISE __host__ __device__ __forceinline__
#else
#define FERRY_ELEMENTWISE [[gnu::always_inline]] inline
#endif

namespace ferry::element {

enum class Bool : uint8_t {};
enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};
enum class Float8E4M3 : uint8_t {};
enum class Float8E5M2 : uint8_t {};

template <typename Real>
struct Complex {
  Real real, imaginary;
};

struct Indexed {
  double value;
  int64_t index;
};

// std::bit_cast, which device code may not call.
template <typename To, typename From>
FERRY_ELEMENTWISE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <typename Real>
using Bits = std::conditional_t<sizeof(Real) == sizeof(uint32_t), uint32_t, uint64_t>;

template <typename Real>
inline constexpr Real quiet_nan = std::numeric_limits<Real>::quiet_NaN();

template <typename Real>
FERRY_ELEMENTWISE bool is_nan(Real value) {
  return value != value;  // NOLINT(misc-redundant-expression): true of a NaN alone
}

// Replaces every NaN by one bit pattern, because processors differ in which NaN they propagate.
template <typename T>
FERRY_ELEMENTWISE T canonical(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return is_nan(value) ? quiet_nan<T> : value;
  } else {
    return value;
  }
}

FERRY_ELEMENTWISE Bool canonical(Bool value) { return static_cast<Bool>(value != Bool{}); }

template <typename Real>
FERRY_ELEMENTWISE Complex<Real> canonical(Complex<Real> value) {
  return {canonical(value.real), canonical(value.imaginary)};
}

FERRY_ELEMENTWISE Indexed canonical(Indexed item) { return {canonical(item.value), item.index}; }

template <typename T>
FERRY_ELEMENTWISE T widen(T value) {
  return value;
}

FERRY_ELEMENTWISE float widen(BFloat16 value) {
  return same_bits<float>(static_cast<uint32_t>(value) << 16);
}

// float32's exponent bias less float16's, in float32's exponent field.
inline constexpr uint32_t float16_rebias = (127U - 15U) << 23;

FERRY_ELEMENTWISE float widen(Float16 value) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(static_cast<uint16_t>(value)));
  return wide;
#else
  const auto bits = static_cast<uint32_t>(value);
  const auto magnitude = static_cast<int32_t>(bits & 0x7fff);
  const uint32_t normal = ((bits & 0x7fff) << 13) + float16_rebias;
  const uint32_t not_finite = normal + float16_rebias;
  const auto subnormal = same_bits<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const uint32_t wide = magnitude < 0x0400 ? subnormal : magnitude < 0x7c00 ? normal : not_finite;
  return same_bits<float>(wide | (bits & 0x8000) << 16);
#endif
}

// This is the upper byte of a float16.
FERRY_ELEMENTWISE float widen(Float8E5M2 value) {
  return widen(static_cast<Float16>(static_cast<uint32_t>(value) << 8));
}

// Its fields fit into a float16's, whose exponent bias is larger by 8.
FERRY_ELEMENTWISE float widen(Float8E4M3 value) {
  const auto bits = static_cast<uint32_t>(value);
  const float wide = widen(static_cast<Float16>((bits & 0x80) << 8 | (bits & 0x7f) << 7)) * 0x1p8F;
  return (bits & 0x7f) == 0x7f ? quiet_nan<float> : wide;
}

template <typename T>
using Widened = decltype(widen(T{}));

// Drops low bits, rounding to nearest even.
template <int Dropped>
FERRY_ELEMENTWISE uint32_t round_off(uint32_t bits) {
  return (bits + ((1U << (Dropped - 1)) - 1) + (bits >> Dropped & 1)) >> Dropped;
}

// Undoes widen, rounding to nearest even. A canonical value stays canonical.
template <typename T>
FERRY_ELEMENTWISE T narrow(Widened<T> value) {
  return value;
}

template <>
FERRY_ELEMENTWISE BFloat16 narrow<BFloat16>(float value) {
  return static_cast<BFloat16>(round_off<16>(same_bits<uint32_t>(value)));
}

template <>
FERRY_ELEMENTWISE Float16 narrow<Float16>(float value) {
  constexpr uint32_t nan = 0x7e00;
#ifdef __CUDA_ARCH__
  uint16_t rounded;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
#else
  const auto bits = same_bits<uint32_t>(value);
  const auto magnitude = same_bits<float>(bits & 0x7fffffff);
  const uint32_t normal = round_off<13>((bits & 0x7fffffff) - float16_rebias);
  // The last place of 0.5 is float16's least subnormal, so this sum does the rounding.
  const uint32_t subnormal = same_bits<uint32_t>(magnitude + 0.5F) - same_bits<uint32_t>(0.5F);
  const uint32_t finite = magnitude < 0x1p-14F ? subnormal : normal;
  const uint32_t rounded = (magnitude < 0x1p16F ? finite : 0x7c00) | (bits >> 16 & 0x8000);
#endif
  return static_cast<Float16>(is_nan(value) ? nan : rounded);
}

// For a float8 with that many bits of fraction. Anything beyond its finite numbers becomes `limit`.
template <int Fraction, uint32_t Bias>
FERRY_ELEMENTWISE uint8_t to_float8(float value, uint32_t limit, uint32_t nan) {
  const auto bits = same_bits<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  const uint32_t normal = round_off<23 - Fraction>(magnitude - ((127 - Bias) << 23));
  // The last place of this number is the least subnormal, so the sum does the rounding.
  constexpr uint32_t anchor = (127 + 24 - Bias - Fraction) << 23;
  const uint32_t subnormal =
      same_bits<uint32_t>(same_bits<float>(magnitude) + same_bits<float>(anchor)) - anchor;
  const uint32_t rounded = magnitude < (128 - Bias) << 23 ? subnormal
                           : normal < limit               ? normal
                                                          : limit;
  return static_cast<uint8_t>(is_nan(value) ? nan : rounded | (bits >> 24 & 0x80));
}

template <>
FERRY_ELEMENTWISE Float8E4M3 narrow<Float8E4M3>(float value) {
  return static_cast<Float8E4M3>(to_float8<3, 7>(value, 0x7e, 0x7f));
}

template <>
FERRY_ELEMENTWISE Float8E5M2 narrow<Float8E5M2>(float value) {
  return static_cast<Float8E5M2>(to_float8<2, 15>(value, 0x7c, 0x7e));
}

}  // namespace ferry::element
