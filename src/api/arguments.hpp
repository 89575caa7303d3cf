// Checks that several calls share. Each throws INVALID and names the argument.
#pragma once

#include <cstdint>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/types.hpp"

namespace ferry::api {

inline size_t checked_width(ferry_dtype dtype, const char* name = "dtype") {
  if (!is_dtype(dtype)) [[unlikely]]
    fail(FERRY_ERR_INVALID, name, " ", dtype, " is not a Ferry type");
  return element_bytes(dtype);
}

inline size_t checked_bytes(size_t count, size_t bytes_each, const char* name) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > PTRDIFF_MAX) [[unlikely]] {
    fail(FERRY_ERR_INVALID, name, " ", count, " is too large for any buffer (was it negative?)");
  }
  return bytes;
}

inline void check_buffer(const void* buffer, size_t bytes, const char* name) {
  if (buffer == nullptr && bytes > 0) [[unlikely]] {
    fail(FERRY_ERR_INVALID, name, " is NULL, but must hold ", bytes, " bytes");
  }
}

inline void check_rank(int rank, int size, const char* name) {
  if (rank < 0 || rank >= size) [[unlikely]] {
    fail(FERRY_ERR_INVALID, name, " is ", rank, ", but the communicator has ranks 0 to ", size - 1);
  }
}

inline Duration checked_timeout(double seconds) {
  if (seconds < 0) return forever;
  if (seconds > 0) return from_seconds(seconds);
  fail(FERRY_ERR_INVALID, "seconds is ", seconds,
       ", but must be above zero, or negative for no deadline");
}

// Part of a buffer that a call reads or writes.
struct Extent {
  uintptr_t begin;
  uintptr_t end;
  bool written;
  size_t label;  // the caller's, for its message
};

// Gives two that overlap, of which at least one is written. Sorts `extents`, none of them empty.
bool find_conflict(std::vector<Extent>& extents, Extent& first, Extent& second);

// Null unless op is from ferry_op_create. Valid until the library's lock is next released.
const CustomOperator* find_custom_operator(ferry_op op);
// Resolves any other operator made at run time, and checks that it is defined on dtype.
Reduction runtime_reduction(ferry_dtype dtype, ferry_op op);

inline Reduction checked_reduction(ferry_dtype dtype, ferry_op op) {
  if (op != scaled_sum && applies(op, dtype)) [[likely]]
    return {dtype, op};
  return runtime_reduction(dtype, op);
}

}  // namespace ferry::api
