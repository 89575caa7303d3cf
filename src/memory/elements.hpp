// What each operator does to one element: the one definition that host loops and kernels share.
//
// A reduction lifts its inputs to partials, combines partials, and finishes one into a result.
#pragma once

#include "base/types.hpp"
#include "memory/numbers.hpp"

namespace ferry::element {

// Unsigned and never promoted to int, so that overflow wraps.
template <typename T>
using Wrapping = std::make_unsigned_t<decltype(+T{})>;

struct Sum {
  template <typename T>
  static constexpr T identity = 0;

  template <typename T>
  FERRY_ELEMENTWISE static T combine(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
    } else {
      return a + b;
    }
  }
};

struct Product {
  template <typename T>
  static constexpr T identity{1};

  template <typename T>
  FERRY_ELEMENTWISE static T combine(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
    } else {
      return a * b;
    }
  }
};

struct ComplexProduct {
  template <typename T>
  static constexpr T identity{1, 0};

  template <typename T>
  FERRY_ELEMENTWISE static T combine(T a, T b) {
    return {a.real * b.real - a.imaginary * b.imaginary,
            a.real * b.imaginary + a.imaginary * b.real};
  }
};

struct Minimum {
  template <typename T>
  static constexpr T identity = std::is_integral_v<T> ? std::numeric_limits<T>::max()
                                                      : std::numeric_limits<T>::infinity();

  template <typename T>
  FERRY_ELEMENTWISE static T combine(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return a < b ? a : b;
    } else {
      // The two expressions differ only for zeros and NaNs, where OR-ing their bits gives -0 or a
      // NaN.
      return same_bits<T>(same_bits<Bits<T>>(a < b ? a : b) | same_bits<Bits<T>>(b < a ? b : a));
    }
  }
};

struct Maximum {
  template <typename T>
  static constexpr T identity = std::is_integral_v<T> ? std::numeric_limits<T>::min()
                                                      : T(-std::numeric_limits<T>::infinity());

  template <typename T>
  FERRY_ELEMENTWISE static T combine(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return a < b ? b : a;
    } else {
      return -Minimum::combine(-a, -b);
    }
  }
};

struct And {
  template <typename T>
  static constexpr T identity = static_cast<T>(-1);

  template <typename T>
  FERRY_ELEMENTWISE static T combine(T a, T b) {
    return static_cast<T>(a & b);
  }
};

struct Or {
  template <typename T>
  static constexpr T identity = 0;

  template <typename T>
  FERRY_ELEMENTWISE static T combine(T a, T b) {
    return static_cast<T>(a | b);
  }
};

struct Xor {
  template <typename T>
  static constexpr T identity = 0;

  template <typename T>
  FERRY_ELEMENTWISE static T combine(T a, T b) {
    return static_cast<T>(a ^ b);
  }
};

template <typename Bitwise>
struct Logical {
  template <typename T>
  static constexpr T identity = static_cast<T>(Bitwise::template identity<uint8_t> != 0);

  FERRY_ELEMENTWISE static Bool combine(Bool a, Bool b) {
    return static_cast<Bool>(Bitwise::template combine<uint8_t>(a != Bool{}, b != Bool{}));
  }
};

// Zeros of either sign tie, and so do NaNs.
template <typename Extreme>
struct WithIndex {
  template <typename T>
  static constexpr T identity{Extreme::template identity<double>,
                              std::numeric_limits<int64_t>::max()};

  FERRY_ELEMENTWISE static Indexed combine(Indexed a, Indexed b) {
    const double best = Extreme::combine(a.value, b.value);
    if (a.index == b.index) return {best, a.index};
    const bool a_is_best = a.value == best || is_nan(a.value);
    const bool b_is_best = b.value == best || is_nan(b.value);
    return a_is_best && (!b_is_best || a.index < b.index) ? a : b;
  }
};

template <typename Stored, bool Scaled>
FERRY_ELEMENTWISE Widened<Stored> lift(Stored input, const Reduction& reduction) {
  if constexpr (Scaled) {
    return widen(input) * static_cast<Widened<Stored>>(reduction.scale);
  } else {
    return widen(input);
  }
}

template <typename Stored, bool Divided>
FERRY_ELEMENTWISE Stored finish(Widened<Stored> partial, const Reduction& reduction) {
  if constexpr (Divided) {
    // Promoted, since the divisor may not fit a narrow integer.
    const auto quotient = +partial / static_cast<decltype(+partial)>(reduction.divisor);
    return narrow<Stored>(canonical(static_cast<Widened<Stored>>(quotient)));
  } else {
    return narrow<Stored>(canonical(partial));
  }
}

// How one type is reduced with one operator.
template <typename StoredType, typename Combiner, bool Scaled = false, bool Divided = false>
struct Rule {
  using Stored = StoredType;
  using Partial = Widened<Stored>;
  using Operator = Combiner;
  static constexpr bool scaled = Scaled;
  static constexpr bool divided = Divided;
};

// The parts of a complex number are reduced apart, as two reals, by every operator but PROD.
constexpr size_t lanes(ferry_dtype dtype, ferry_op op) {
  return (dtype == FERRY_COMPLEX64 || dtype == FERRY_COMPLEX128) && op != FERRY_PROD ? 2 : 1;
}

#ifdef __CUDACC__
#define FERRY_CHOOSER __device__ __forceinline__
#else
#define FERRY_CHOOSER constexpr
#endif

template <typename Visitor>
FERRY_CHOOSER auto with_bool_rule(ferry_op op, const Visitor& visit) {
  switch (op) {
    case FERRY_PROD:
    case FERRY_MIN:
    case FERRY_BAND: return visit(Rule<Bool, Logical<And>>{});
    case FERRY_BXOR: return visit(Rule<Bool, Logical<Xor>>{});
    default: return visit(Rule<Bool, Logical<Or>>{});
  }
}

template <typename T, typename Visitor>
FERRY_CHOOSER auto with_ordered_rule(ferry_op op, const Visitor& visit) {
  switch (op) {
    case FERRY_MIN: return visit(Rule<T, Minimum>{});
    case FERRY_MAX: return visit(Rule<T, Maximum>{});
    default: return visit(Rule<T, Sum, false, true>{});
  }
}

// Signed and unsigned types share rules, except where comparison or division is involved.
template <typename Signed, typename Visitor>
FERRY_CHOOSER auto with_integer_rule(ferry_op op, bool is_signed, const Visitor& visit) {
  using Unsigned = std::make_unsigned_t<Signed>;
  switch (op) {
    case FERRY_SUM: return visit(Rule<Unsigned, Sum>{});
    case FERRY_PROD: return visit(Rule<Unsigned, Product>{});
    case FERRY_BAND: return visit(Rule<Unsigned, And>{});
    case FERRY_BOR: return visit(Rule<Unsigned, Or>{});
    case FERRY_BXOR: return visit(Rule<Unsigned, Xor>{});
    default:
      return is_signed ? with_ordered_rule<Signed>(op, visit)
                       : with_ordered_rule<Unsigned>(op, visit);
  }
}

template <typename Real, typename Visitor>
FERRY_CHOOSER auto with_real_rule(ferry_op op, const Visitor& visit) {
  switch (op) {
    case FERRY_SUM: return visit(Rule<Real, Sum>{});
    case FERRY_PROD: return visit(Rule<Real, Product>{});
    case scaled_sum: return visit(Rule<Real, Sum, true>{});
    default: return with_ordered_rule<Real>(op, visit);
  }
}

// Calls visit with the Rule for one lane of dtype. Needs applies(op, dtype).
template <typename Visitor>
FERRY_CHOOSER auto with_rule(ferry_dtype dtype, ferry_op op, const Visitor& visit) {
  const bool is_signed = dtype >= FERRY_INT8 && dtype <= FERRY_INT64;
  switch (dtype) {
    case FERRY_BOOL: return with_bool_rule(op, visit);
    case FERRY_BYTE:
    case FERRY_INT8:
    case FERRY_UINT8: return with_integer_rule<int8_t>(op, is_signed, visit);
    case FERRY_INT16:
    case FERRY_UINT16: return with_integer_rule<int16_t>(op, is_signed, visit);
    case FERRY_INT32:
    case FERRY_UINT32: return with_integer_rule<int32_t>(op, is_signed, visit);
    case FERRY_INT64:
    case FERRY_UINT64: return with_integer_rule<int64_t>(op, is_signed, visit);
    case FERRY_FLOAT16: return with_real_rule<Float16>(op, visit);
    case FERRY_BFLOAT16: return with_real_rule<BFloat16>(op, visit);
    case FERRY_FLOAT8_E4M3: return with_real_rule<Float8E4M3>(op, visit);
    case FERRY_FLOAT8_E5M2: return with_real_rule<Float8E5M2>(op, visit);
    case FERRY_COMPLEX64:
      if (op == FERRY_PROD) return visit(Rule<Complex<float>, ComplexProduct>{});
      [[fallthrough]];
    case FERRY_FLOAT32: return with_real_rule<float>(op, visit);
    case FERRY_COMPLEX128:
      if (op == FERRY_PROD) return visit(Rule<Complex<double>, ComplexProduct>{});
      [[fallthrough]];
    case FERRY_FLOAT64: return with_real_rule<double>(op, visit);
    default:
      return op == FERRY_MINLOC ? visit(Rule<Indexed, WithIndex<Minimum>>{})
                                : visit(Rule<Indexed, WithIndex<Maximum>>{});
  }
}

}  // namespace ferry::element
