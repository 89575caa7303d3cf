// The calls of alloc.f90.
#include <ferry/alloc.h>

#include <algorithm>

#include "descriptors.hpp"
#include "entry.hpp"

namespace ferry::fortran {
namespace {

Integers for_each_dimension(Descriptor list, const char* name, size_t dims) {
  const Integers integers(list, name);
  integers.require_size(dims, "dimension of buffer");
  return integers;
}

}  // namespace

// Gives the memory, or null after a failure, and fills in the array's bounds.
FERRY_FORTRAN void* ferry_f_alloc(size_t element_bytes, size_t dims, Descriptor extents,
                                  Descriptor lower_bounds, int64_t* lower, int64_t* upper,
                                  int* ierr) {
  void* memory = nullptr;
  guarded("ferry_alloc", ierr, [&] {
    const Integers lengths = for_each_dimension(extents, "extents", dims);
    std::fill_n(lower, dims, 1);
    if (!is_absent(lower_bounds)) {
      const Integers given = for_each_dimension(lower_bounds, "lower_bounds", dims);
      for (size_t i = 0; i < dims; ++i) lower[i] = given[i];
    }
    size_t bytes = element_bytes;
    for (size_t i = 0; i < dims; ++i) {
      if (__builtin_mul_overflow(bytes, lengths.count(i), &bytes) ||
          __builtin_add_overflow(lower[i], lengths[i] - 1, &upper[i])) {
        refuse("extents are too large for any array");
      }
    }
    // An empty array needs an address too, or the pointer would be disassociated.
    check(ferry_alloc(std::max<size_t>(bytes, 1), &memory));
  });
  return memory;
}

// Returns whether the memory was freed.
FERRY_FORTRAN bool ferry_f_free(Descriptor buffer, int* ierr) {
  const ferry_status status = ferry_free(buffer->base_addr);
  conclude(status, ierr);
  return status == FERRY_OK;
}

FERRY_FORTRAN void ferry_f_alloc_at(void** buffer, Descriptor bytes, int* ierr) {
  *buffer = nullptr;
  guarded("ferry_alloc", ierr, [&] { check(ferry_alloc(count_of(bytes, "bytes"), buffer)); });
}

FERRY_FORTRAN void ferry_f_free_at(void*& buffer, int* ierr) {
  conclude(destroy(ferry_free, buffer), ierr);
}

}  // namespace ferry::fortran
