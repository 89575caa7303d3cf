// Array sections as layouts.
#pragma once

#include <ferry/layout.h>

#include <memory>

#include "descriptors.hpp"
#include "entry.hpp"

namespace ferry::fortran {

struct DestroyLayout {
  void operator()(ferry_layout* layout) const { ferry_layout_destroy(layout); }
};

using OwnedLayout = std::unique_ptr<ferry_layout, DestroyLayout>;

// A copy of what a descriptor says about a section. It is plain data, because Fortran variables
// hold it.
struct Section {
  int dims;  // 0 if the array is contiguous
  ferry_dtype dtype;
  size_t extents[FERRY_MAX_DIMS];
  ptrdiff_t strides[FERRY_MAX_DIMS];

  void append(size_t extent, ptrdiff_t stride) {
    extents[dims] = extent;
    strides[dims++] = stride;
  }

  OwnedLayout layout() const {
    ferry_layout* made = nullptr;
    check(ferry_layout_strided(dims, extents, strides, FERRY_ORDER_FORTRAN, dtype, &made));
    return OwnedLayout(made);
  }
};

inline Section section_of(const Array& array) {
  static_assert(CFI_MAX_RANK < FERRY_MAX_DIMS, "an element's own bytes may take a dimension");
  Section section{0, array.dtype, {}, {}};
  if (array.section == nullptr) return section;
  if (array.dtype == FERRY_BYTE) section.append(array.section->elem_len, 1);
  for (int i = 0; i < array.section->rank; ++i) {
    section.append(extent_of(array.section->dim[i]), array.section->dim[i].sm);
  }
  return section;
}

}  // namespace ferry::fortran
