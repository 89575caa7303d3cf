#include "strided.hpp"

#include "check.hpp"

namespace ranks {
namespace {

// Calls `visit` with the offset of each byte of the dimensions from `dim` on.
template <typename Visit>
void for_each_byte(const Strided& view, size_t width, size_t dim, size_t start, Visit& visit) {
  if (dim == view.extents.size()) {
    for (size_t byte = 0; byte < width; ++byte) visit(start + byte);
    return;
  }
  const size_t extent = view.extents[dim];
  const auto stride = static_cast<size_t>(view.strides[dim]);
  for (size_t i = 0; i < extent; ++i)
    for_each_byte(view, width, dim + 1, start + i * stride, visit);
}

template <typename Visit>
void for_each_byte(const Strided& view, Visit visit) {
  for_each_byte(view, ferry_dtype_size(view.dtype), 0, view.first, visit);
}

}  // namespace

OwnedLayout Strided::layout() const {
  ferry_layout* made = nullptr;
  expect_ok(ferry_layout_strided(static_cast<int>(extents.size()), extents.data(), strides.data(),
                                 FERRY_ORDER_C, dtype, &made));
  return {made, ferry_layout_destroy};
}

std::vector<size_t> Strided::offsets() const {
  std::vector<size_t> found;
  for_each_byte(*this, [&](size_t at) { found.push_back(at); });
  return found;
}

Bytes Strided::gathered(const Bytes& from) const {
  Bytes packed;
  for_each_byte(*this, [&](size_t at) { packed.push_back(from.at(at)); });
  return packed;
}

Bytes Strided::scattered(const Bytes& packed, Bytes into) const {
  size_t next = 0;
  for_each_byte(*this, [&](size_t at) {
    if (next < packed.size()) into.at(at) = packed[next++];
  });
  return into;
}

}  // namespace ranks
