// Reads what the Fortran compiler says about an argument. A buffer's elements are never touched
// here, as they may be in device memory.
#pragma once

#include <ISO_Fortran_binding.h>
#include <ferry.h>

#include <cstdint>
#include <string>

namespace ferry::fortran {

using Descriptor = const CFI_cdesc_t*;

struct Array {
  void* data = nullptr;            // the first element
  size_t count = 0;                // in units of dtype
  ferry_dtype dtype = FERRY_BYTE;  // types that Ferry lacks travel as bytes
  size_t unit = 1;                 // elements of dtype in one Fortran element
  Descriptor section = nullptr;    // null if the elements lie end to end
  bool is_text = false;

  size_t elements() const { return count / unit; }
};

// Refuses an array that is absent, unallocated or of assumed size, and a type(c_ptr).
Array array_of(Descriptor array, const char* name);
// The same, for an argument that cannot be a section.
Array contiguous_array_of(Descriptor array, const char* name);

// A type(ferry_dtype), as a function's result.
struct WrappedDtype {
  ferry_dtype code;
};

ferry_dtype dtype_of(Descriptor array);
bool is_address(Descriptor argument);

// gfortran passes an unallocated array where the standard has it absent.
inline bool is_absent(Descriptor array) { return array == nullptr || array->base_addr == nullptr; }

// gfortran leaves some empty extents negative.
inline size_t extent_of(const CFI_dim_t& dimension) {
  return dimension.extent > 0 ? static_cast<size_t>(dimension.extent) : 0;
}

size_t elements_of(Descriptor array, const char* name);
// In array element order, from 0.
void* element_at(Descriptor array, size_t index);

// A list of any integer kind, in host memory.
class Integers {
 public:
  Integers(Descriptor list, const char* name);

  size_t size() const { return size_; }
  void require_size(size_t size, const char* for_each) const;
  int64_t operator[](size_t index) const;
  // Refuses a negative entry.
  size_t count(size_t index) const;

 private:
  Descriptor list_;
  const char* name_;
  size_t size_;
};

// A scalar of any integer kind, 0 or more.
size_t count_of(Descriptor count, const char* name);

// Returns a function, so that the caller chooses when a bad count is refused.
inline auto array_at(void* buffer, Descriptor count, ferry_dtype dtype) {
  return [=] { return Array{buffer, count_of(count, "count"), dtype}; };
}

// Without its trailing blanks.
std::string string_of(Descriptor characters);

}  // namespace ferry::fortran
