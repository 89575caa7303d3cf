// Element types and operators.
#pragma once

#include <ferry.h>
#include <ferry/custom.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace ferry {

inline constexpr size_t KiB = 1024;
inline constexpr size_t MiB = 1024 * KiB;

// What any operator from ferry_op_scaled_sum is called inside the library.
inline constexpr ferry_op scaled_sum = FERRY_MAXLOC + 1;
// The same for ferry_op_create.
inline constexpr ferry_op custom_op = scaled_sum + 1;

inline constexpr size_t largest_element = 16;

constexpr bool is_dtype(ferry_dtype dtype) {
  return dtype >= FERRY_BYTE && dtype <= FERRY_FLOAT8_E5M2;
}

inline constexpr std::array<uint8_t, FERRY_FLOAT8_E5M2 + 1> dtype_sizes = {
    0, 1, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 16, 1, 1};

constexpr size_t element_bytes(ferry_dtype dtype) {
  return dtype_sizes[static_cast<size_t>(dtype)];
}

// These accumulate in float32.
constexpr bool is_narrow(ferry_dtype dtype) {
  return dtype == FERRY_FLOAT16 || dtype == FERRY_BFLOAT16 || dtype >= FERRY_FLOAT8_E4M3;
}

constexpr bool is_real(ferry_dtype dtype) {
  return is_narrow(dtype) || dtype == FERRY_FLOAT32 || dtype == FERRY_FLOAT64;
}

constexpr bool is_complex(ferry_dtype dtype) {
  return dtype == FERRY_COMPLEX64 || dtype == FERRY_COMPLEX128;
}

constexpr size_t partial_bytes(ferry_dtype dtype) {
  return is_narrow(dtype) ? sizeof(float) : element_bytes(dtype);
}

// Whether op, built in or scaled_sum, is defined on dtype.
constexpr bool applies(ferry_op op, ferry_dtype dtype) {
  const bool integer = dtype >= FERRY_INT8 && dtype <= FERRY_UINT64;
  const bool real = is_real(dtype);
  const bool complex = is_complex(dtype);
  switch (op) {
    case FERRY_SUM:
    case FERRY_PROD: return integer || real || complex || dtype == FERRY_BOOL;
    case FERRY_AVG: return integer || real || complex;
    case FERRY_MIN:
    case FERRY_MAX: return integer || real || dtype == FERRY_BOOL;
    case FERRY_BAND:
    case FERRY_BOR:
    case FERRY_BXOR: return integer || dtype == FERRY_BOOL || dtype == FERRY_BYTE;
    case FERRY_MINLOC:
    case FERRY_MAXLOC: return dtype == FERRY_FLOAT64_INT64;
    case scaled_sum: return real || complex;
    default: return false;
  }
}

// The stage of a reduction that some elements have reached.
enum class Form : uint8_t {
  input,    // as the caller passed them
  partial,  // widened and scaled, perhaps combined with others; partial_bytes each
  result,   // divided and rounded, as the caller gets them
};

struct Reduction {
  ferry_dtype dtype = 0;
  ferry_op op = 0;
  double scale = 1;  // scaled_sum: multiplies each input
  int divisor = 1;   // FERRY_AVG: divides the result
};

struct CustomOperator {
  ferry_combine combine = nullptr;
  void* context = nullptr;
  size_t element_bytes = 0;
};

const char* dtype_name(ferry_dtype dtype);  // "float32"
const char* op_name(ferry_op op);           // "sum"

}  // namespace ferry
