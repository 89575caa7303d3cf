#include "preload/packer.hpp"

#include <cstring>
#include <span>

#include "preload/errors.hpp"
#include "preload/gpu_probe.hpp"

namespace ferry::preload {
namespace {

using Dimensions = std::span<const StridedRun::Dimension>;

// In host memory, making a layout costs more than copying fewer runs than this one by one.
constexpr size_t runs_worth_a_layout = 128;

size_t runs_in(Dimensions dimensions) {
  size_t runs = 1;
  for (const StridedRun::Dimension& dimension : dimensions) runs *= dimension.count;
  return runs;
}

// Whether other pieces' bytes lie among this one's once packed, as in an array of structs.
bool is_interleaved(size_t run, Dimensions dimensions) {
  return !dimensions.empty() &&
         dimensions.back().packed_stride != run * runs_in(dimensions.first(dimensions.size() - 1));
}

template <typename Stride>
Layout layout_of(size_t run, Dimensions dimensions, Stride StridedRun::Dimension::*stride) {
  std::array<size_t, FERRY_MAX_DIMS> extents{run};
  std::array<ptrdiff_t, FERRY_MAX_DIMS> strides{1};
  for (size_t i = 0; i < dimensions.size(); ++i) {
    extents[i + 1] = dimensions[i].count;
    strides[i + 1] = static_cast<ptrdiff_t>(dimensions[i].*stride);
  }
  ferry_layout* layout = nullptr;
  check(ferry_layout_strided(static_cast<int>(dimensions.size() + 1), extents.data(),
                             strides.data(), FERRY_ORDER_FORTRAN, FERRY_BYTE, &layout));
  return {layout, ferry_layout_destroy};
}

}  // namespace

Layout layout_of(const StridedRun& piece) {
  return layout_of(piece.run, piece.dimensions, &StridedRun::Dimension::stride);
}

void Packer::copy(Direction direction, const Datatype& type, const void* buffer, size_t count,
                  std::byte* packed) {
  if (count == 0) return;
  direction_ = direction;
  GpuProbe probe;
  for (const StridedRun& piece : type.shape.pieces) {
    piece_ = piece;
    piece_.repeat({count, type.extent, type.size()});
    std::byte* place = shifted(buffer, piece.offset);
    on_gpu_ = probe.is_on_gpu(place);
    copy_part(piece_.dimensions.size(), place, packed + piece.packed_offset);
  }
  interim_.trim();
}

void Packer::unpack_leading(const Datatype& type, const void* buffer, size_t bytes,
                            std::byte* packed) {
  const size_t whole = bytes / type.size();
  copy(Direction::unpack, type, buffer, whole, packed);
  if (bytes % type.size() == 0) return;
  const std::byte* last = shifted(buffer, static_cast<ptrdiff_t>(whole) * type.extent);
  std::vector<std::byte> element(type.size());
  copy(Direction::pack, type, last, 1, element.data());
  std::memcpy(element.data(), packed + whole * type.size(), bytes % type.size());
  copy(Direction::unpack, type, last, 1, element.data());
}

void Packer::copy_part(size_t depth, std::byte* place, std::byte* packed) {
  if (depth < FERRY_MAX_DIMS &&
      (on_gpu_ || runs_in({piece_.dimensions.data(), depth}) >= runs_worth_a_layout)) {
    copy_by_layout(depth, place, packed);
  } else if (depth > 0) {
    const StridedRun::Dimension& outer = piece_.dimensions[depth - 1];
    for (size_t i = 0; i < outer.count; ++i) {
      copy_part(depth - 1, shifted(place, static_cast<ptrdiff_t>(i) * outer.stride),
                packed + i * outer.packed_stride);
    }
  } else if (direction_ == Direction::pack) {
    std::memcpy(packed, place, piece_.run);
  } else {
    std::memcpy(place, packed, piece_.run);
  }
}

void Packer::copy_by_layout(size_t depth, std::byte* place, std::byte* packed) {
  const Dimensions dimensions(piece_.dimensions.data(), depth);
  const Layout in_buffer = layout_of(piece_.run, dimensions, &StridedRun::Dimension::stride);
  const bool packing = direction_ == Direction::pack;
  if (!is_interleaved(piece_.run, dimensions)) {
    return check(packing ? ferry_pack(comm_, place, in_buffer.get(), packed)
                         : ferry_unpack(comm_, packed, place, in_buffer.get()));
  }
  const Layout in_packed = layout_of(piece_.run, dimensions, &StridedRun::Dimension::packed_stride);
  std::byte* interim = interim_.at_least(piece_.run * runs_in(dimensions));
  if (packing) {
    check(ferry_pack(comm_, place, in_buffer.get(), interim));
    check(ferry_unpack(comm_, interim, packed, in_packed.get()));
  } else {
    check(ferry_pack(comm_, packed, in_packed.get(), interim));
    check(ferry_unpack(comm_, interim, place, in_buffer.get()));
  }
}

}  // namespace ferry::preload
