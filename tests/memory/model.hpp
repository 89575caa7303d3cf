// The rules of arithmetic stated again, slowly, with none of the library's code.
#pragma once

#include <algorithm>
#include <cmath>
#include <tuple>

#include "cases.hpp"
#include "narrow_format.hpp"

namespace ferry::test {

template <typename T>
T read(const Bytes& bytes, size_t index) {
  T value;
  memcpy(&value, &bytes.at(index * sizeof value), sizeof value);
  return value;
}

template <typename Real>
Real quiet(Real value) {
  return std::isnan(value) ? std::numeric_limits<Real>::quiet_NaN() : value;
}

inline float read_narrow(ferry_dtype dtype, const Bytes& bytes, size_t index) {
  return NarrowFormat(dtype).decode(element_bytes(dtype) == 1 ? read<uint8_t>(bytes, index)
                                                              : read<uint16_t>(bytes, index));
}

inline void append_narrow(ferry_dtype dtype, Bytes& bytes, int bits) {
  append(bytes, static_cast<uint8_t>(bits));
  if (element_bytes(dtype) == 2) append(bytes, static_cast<uint8_t>(bits >> 8));
}

// What reduce must write, or convert if right is empty.
class Model {
 public:
  Model(const Reduction& reduction, Forms forms, const Bytes& left, const Bytes& right)
      : reduction_(reduction), forms_(forms), left_(left), right_(right) {}

  Bytes expected(size_t count) {
    for (size_t i = 0; i < count; ++i) element(i);
    return out_;
  }

 private:
  void element(size_t i) {
    switch (reduction_.dtype) {
      case FERRY_BOOL: return boolean(i);
      case FERRY_INT8: return integer<int8_t>(i);
      case FERRY_INT16: return integer<int16_t>(i);
      case FERRY_INT32: return integer<int32_t>(i);
      case FERRY_INT64: return integer<int64_t>(i);
      case FERRY_BYTE:
      case FERRY_UINT8: return integer<uint8_t>(i);
      case FERRY_UINT16: return integer<uint16_t>(i);
      case FERRY_UINT32: return integer<uint32_t>(i);
      case FERRY_UINT64: return integer<uint64_t>(i);
      case FERRY_FLOAT64: return real<double>(i);
      case FERRY_COMPLEX64: return complex<float>(i);
      case FERRY_COMPLEX128: return complex<double>(i);
      case FERRY_FLOAT64_INT64: return indexed(i);
      default: return real<float>(i);
    }
  }

  bool is(ferry_op op) const { return reduction_.op == op; }
  bool divides() const { return is(FERRY_AVG) && forms_.target == Form::result; }

  void boolean(size_t i) {
    bool value = read<uint8_t>(left_, i) != 0;
    if (!right_.empty()) {
      const int trues = value + (read<uint8_t>(right_, i) != 0);
      const bool needs_both = is(FERRY_PROD) || is(FERRY_MIN) || is(FERRY_BAND);
      value = needs_both ? trues == 2 : is(FERRY_BXOR) ? trues == 1 : trues > 0;
    }
    append(out_, value);
  }

  template <typename T>
  T combine_integers(T a, T b) const {
    T wrapped = 0;
    switch (reduction_.op) {
      case FERRY_MIN: return std::min(a, b);
      case FERRY_MAX: return std::max(a, b);
      case FERRY_BAND: return static_cast<T>(a & b);
      case FERRY_BOR: return static_cast<T>(a | b);
      case FERRY_BXOR: return static_cast<T>(a ^ b);
      case FERRY_PROD: std::ignore = __builtin_mul_overflow(a, b, &wrapped); return wrapped;
      default: std::ignore = __builtin_add_overflow(a, b, &wrapped); return wrapped;
    }
  }

  template <typename T>
  void integer(size_t i) {
    T value = read<T>(left_, i);
    if (!right_.empty()) value = combine_integers(value, read<T>(right_, i));
    if (divides()) value = static_cast<T>(static_cast<__int128_t>(value) / reduction_.divisor);
    append(out_, value);
  }

  template <typename Real>
  Real partial(const Bytes& source, Form form, size_t i) const {
    const Real value = is_narrow(type_in(form, reduction_.dtype))
                           ? read_narrow(reduction_.dtype, source, i)
                           : read<Real>(source, i);
    return is(scaled_sum) && form == Form::input ? value * Real(reduction_.scale) : value;
  }

  template <typename Real>
  Real combine_reals(Real a, Real b) const {
    if (is(FERRY_PROD)) return a * b;
    if (!(is(FERRY_MIN) || is(FERRY_MAX)) || std::isnan(a) || std::isnan(b)) return a + b;
    const bool a_is_less = a < b || (a == b && std::signbit(a));
    return a_is_less == is(FERRY_MIN) ? a : b;
  }

  template <typename Real>
  void real(size_t i) {
    Real value = partial<Real>(left_, forms_.left, i);
    if (!right_.empty()) value = combine_reals(value, partial<Real>(right_, forms_.right, i));
    if (divides()) value /= static_cast<Real>(reduction_.divisor);
    if (is_narrow(type_in(forms_.target, reduction_.dtype))) {
      append_narrow(reduction_.dtype, out_, NarrowFormat(reduction_.dtype).encode(value));
    } else {
      append(out_, quiet(value));
    }
  }

  template <typename Real>
  void complex(size_t i) {
    if (!is(FERRY_PROD) || right_.empty()) {
      real<Real>(2 * i);
      return real<Real>(2 * i + 1);
    }
    const auto [a, b] = read<std::array<Real, 2>>(left_, i);
    const auto [c, d] = read<std::array<Real, 2>>(right_, i);
    append(out_, quiet(a * c - b * d));
    append(out_, quiet(a * d + b * c));
  }

  void indexed(size_t i) {
    const auto rank = [this](ferry_float64_int64 item) {
      const double value = is(FERRY_MINLOC) ? item.value : -item.value;
      return std::isnan(value) ? std::tuple(0, 0.0, item.index, false)
                               : std::tuple(1, value, item.index, !std::signbit(value));
    };
    const auto a = read<ferry_float64_int64>(left_, i);
    const auto b = read<ferry_float64_int64>(right_.empty() ? left_ : right_, i);
    const ferry_float64_int64 best = rank(a) < rank(b) ? a : b;
    append(out_, ferry_float64_int64{quiet(best.value), best.index});
  }

  Reduction reduction_;
  Forms forms_;
  const Bytes& left_;
  const Bytes& right_;
  Bytes out_;
};

}  // namespace ferry::test
