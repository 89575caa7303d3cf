// Which types a collective's arrays may have, and what a reduction makes of them.
#pragma once

#include "descriptors.hpp"
#include "entry.hpp"

namespace ferry::fortran {

// Strings must not mix with other bytes: blocking_strings.f90 serves only calls on two strings.
inline void check_same_type(const Array& in, const Array& out) {
  if (in.dtype != out.dtype || in.is_text != out.is_text)
    refuse("in and out differ in type or kind");
}

// What the C interface must be told for `op` on elements like an array's.
struct Reduction {
  ferry_dtype dtype;
  ferry_op op;

  // Converts a count in the array's own dtype to a count in the reduction's.
  size_t count(size_t own) const {
    return dtype == FERRY_FLOAT64_INT64 ? own / sizeof(ferry_float64_int64) : own;
  }
};

inline Reduction reduction_of(Descriptor descriptor, const Array& array, ferry_op op) {
  if (op >= FERRY_FIRST_RUNTIME_VALUE) return {array.dtype, op};
  if (array.dtype >= FERRY_UINT8 && array.dtype <= FERRY_UINT64) {
    // A logical wider than a byte must stay true or false. Its sum and product are as for
    // FERRY_BOOL.
    if (op == FERRY_AVG) refuse("op FERRY_AVG is not defined on logicals");
    return {array.dtype, op == FERRY_SUM ? FERRY_BOR : op == FERRY_PROD ? FERRY_BAND : op};
  }
  if (array.dtype != FERRY_BYTE || (op >= FERRY_BAND && op <= FERRY_BXOR)) return {array.dtype, op};
  if (op != FERRY_MINLOC && op != FERRY_MAXLOC) {
    refuse("Ferry has no arithmetic on this type or kind, which travels as bytes: op must be ",
           "FERRY_BAND, FERRY_BOR or FERRY_BXOR");
  }
  if (descriptor->type != CFI_type_struct || array.unit != sizeof(ferry_float64_int64)) {
    refuse("FERRY_MINLOC and FERRY_MAXLOC need elements of type(ferry_value_index)");
  }
  return {FERRY_FLOAT64_INT64, op};
}

}  // namespace ferry::fortran
