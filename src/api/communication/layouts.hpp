// What a ferry_layout stands for.
#pragma once

#include <ferry.h>

#include "memory/view.hpp"

namespace ferry::api {

struct Layout {
  View view;
  ptrdiff_t start = 0;  // from the buffer's address to the first element
  size_t count = 0;
  ferry_dtype dtype = 0;
  bool repeats = false;  // it overlaps itself, so it cannot be written
  uint64_t digest = 0;   // of the view's shape

  std::byte* first_in(const void* buffer) const {
    return reinterpret_cast<std::byte*>(reinterpret_cast<intptr_t>(buffer) + start);
  }
};

// The result is valid until the library's lock is next released. Throws INVALID.
const Layout& layout_of(const ferry_layout* handle);
void check_writable(const Layout& layout);

}  // namespace ferry::api
