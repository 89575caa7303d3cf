// A view in C order, and its bytes one by one as the definition gives them.
#pragma once

#include <ferry/layout.h>

#include <memory>

#include "data.hpp"

namespace ranks {

using OwnedLayout = std::unique_ptr<ferry_layout, decltype(&ferry_layout_destroy)>;

struct Strided {
  std::vector<size_t> extents;
  std::vector<ptrdiff_t> strides;
  size_t first = 0;
  ferry_dtype dtype = FERRY_BYTE;

  OwnedLayout layout() const;
  std::vector<size_t> offsets() const;
  Bytes gathered(const Bytes& from) const;
  // `packed` may be shorter than the view.
  Bytes scattered(const Bytes& packed, Bytes into) const;
};

}  // namespace ranks
