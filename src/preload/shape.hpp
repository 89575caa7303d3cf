// Where a datatype's bytes lie, as a list of strided pieces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ferry::preload {

// Not pointer arithmetic, because MPI_BOTTOM is a null pointer.
inline std::byte* shifted(const void* address, ptrdiff_t offset) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(address) +
                                      static_cast<uintptr_t>(offset));
}

// A contiguous run of bytes, repeated at strides. It has one offset in the program's buffer and
// another in the packed bytes.
struct StridedRun {
  struct Dimension {
    size_t count;
    ptrdiff_t stride;
    size_t packed_stride;
  };

  ptrdiff_t offset = 0;
  size_t packed_offset = 0;
  size_t run = 0;                     // consecutive bytes
  std::vector<Dimension> dimensions;  // that repeat the run, innermost first

  // Adds an outer dimension, or lengthens the run or the outermost dimension where that is
  // equivalent.
  void repeat(Dimension dimension);

  // Of the innermost `depth` dimensions, from those two offsets on.
  template <typename Visit>
  void for_each_run(size_t depth, ptrdiff_t place, size_t packed, Visit& visit) const {
    if (depth == 0) return visit(place, packed, run);
    const Dimension& outer = dimensions[depth - 1];
    for (size_t i = 0; i < outer.count; ++i, place += outer.stride, packed += outer.packed_stride)
      for_each_run(depth - 1, place, packed, visit);
  }
};

struct Shape {
  std::vector<StridedRun> pieces;
  size_t size = 0;

  static Shape of_run(size_t bytes);

  bool is_one_run() const { return pieces.size() == 1 && pieces[0].dimensions.empty(); }
  Shape repeated(size_t count, ptrdiff_t stride) const;
  void append(Shape other, ptrdiff_t offset);

  // `visit` gets a run's offset in the program's buffer, its offset once packed, and its bytes.
  template <typename Visit>
  void for_each_run(StridedRun::Dimension elements, Visit visit) const {
    for (const StridedRun& piece : pieces) {
      for (size_t i = 0; i < elements.count; ++i) {
        piece.for_each_run(piece.dimensions.size(),
                           piece.offset + static_cast<ptrdiff_t>(i) * elements.stride,
                           piece.packed_offset + i * elements.packed_stride, visit);
      }
    }
  }
};

}  // namespace ferry::preload
