#include "preload/shape.hpp"

namespace ferry::preload {
namespace {

bool follows(size_t length, ptrdiff_t distance, size_t packed_distance) {
  return distance == static_cast<ptrdiff_t>(length) && packed_distance == length;
}

bool continues(const StridedRun::Dimension& inner, const StridedRun::Dimension& outer) {
  return outer.stride == inner.stride * static_cast<ptrdiff_t>(inner.count) &&
         outer.packed_stride == inner.packed_stride * inner.count;
}

bool continues(const StridedRun& first, const StridedRun& second) {
  return first.dimensions.empty() && second.dimensions.empty() &&
         follows(first.run, second.offset - first.offset,
                 second.packed_offset - first.packed_offset);
}

}  // namespace

void StridedRun::repeat(Dimension dimension) {
  if (dimension.count == 1) return;
  if (dimensions.empty() && follows(run, dimension.stride, dimension.packed_stride)) {
    run *= dimension.count;
  } else if (!dimensions.empty() && continues(dimensions.back(), dimension)) {
    dimensions.back().count *= dimension.count;
  } else {
    dimensions.push_back(dimension);
  }
}

Shape Shape::of_run(size_t bytes) {
  if (bytes == 0) return {};
  return {{StridedRun{0, 0, bytes, {}}}, bytes};
}

Shape Shape::repeated(size_t count, ptrdiff_t stride) const {
  if (count == 0) return {};
  Shape result{pieces, size * count};
  for (StridedRun& piece : result.pieces) piece.repeat({count, stride, size});
  return result;
}

void Shape::append(Shape other, ptrdiff_t offset) {
  for (StridedRun& piece : other.pieces) {
    piece.offset += offset;
    piece.packed_offset += size;
    if (!pieces.empty() && continues(pieces.back(), piece)) {
      pieces.back().run += piece.run;
    } else {
      pieces.push_back(std::move(piece));
    }
  }
  size += other.size;
}

}  // namespace ferry::preload
