// Copies between a program's buffer, in host or GPU memory, and packed bytes in host memory.
// MPI_Pack would crash on GPU memory unless MPI was built for it, and stops at 2 GiB.
#pragma once

#include <ferry/layout.h>

#include "preload/datatype.hpp"
#include "preload/scratch.hpp"

namespace ferry::preload {

enum class Direction : bool { pack, unpack };

using Layout = std::unique_ptr<ferry_layout, decltype(&ferry_layout_destroy)>;

// Of its bytes in the program's buffer. It must have fewer than FERRY_MAX_DIMS dimensions.
Layout layout_of(const StridedRun& piece);

class Packer {
 public:
  explicit Packer(ferry_comm comm) : comm_(comm) {}

  void copy(Direction direction, const Datatype& type, const void* buffer, size_t count,
            std::byte* packed);
  // Unpacks that many bytes, which may end inside an element.
  void unpack_leading(const Datatype& type, const void* buffer, size_t bytes, std::byte* packed);

 private:
  // These copy the piece's innermost `depth` dimensions.
  void copy_part(size_t depth, std::byte* place, std::byte* packed);
  void copy_by_layout(size_t depth, std::byte* place, std::byte* packed);

  ferry_comm comm_;
  Scratch interim_;
  // The copy in progress.
  Direction direction_ = Direction::pack;
  StridedRun piece_;
  bool on_gpu_ = false;
};

}  // namespace ferry::preload
