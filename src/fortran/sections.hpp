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

// Outlives the descriptor that it was read from. It has no dimensions if the array is contiguous.
class Section {
 public:
  Section() = default;
  explicit Section(const Array& array) : dtype_(array.dtype) {
    if (array.section == nullptr) return;
    static_assert(CFI_MAX_RANK < FERRY_MAX_DIMS);
    if (dtype_ == FERRY_BYTE) append(array.section->elem_len, 1);
    for (int i = 0; i < array.section->rank; ++i) {
      append(static_cast<size_t>(array.section->dim[i].extent), array.section->dim[i].sm);
    }
  }

  bool strided() const { return dims_ > 0; }

  OwnedLayout layout() const {
    ferry_layout* made = nullptr;
    check(ferry_layout_strided(dims_, extents_, strides_, FERRY_ORDER_FORTRAN, dtype_, &made));
    return OwnedLayout(made);
  }

 private:
  void append(size_t extent, ptrdiff_t stride) {
    extents_[dims_] = extent;
    strides_[dims_++] = stride;
  }

  int dims_ = 0;
  ferry_dtype dtype_ = FERRY_BYTE;
  size_t extents_[FERRY_MAX_DIMS];
  ptrdiff_t strides_[FERRY_MAX_DIMS];
};

}  // namespace ferry::fortran
