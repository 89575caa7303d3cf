// The memory for the packed copy of one buffer argument, which a call borrows.
#pragma once

#include <vector>

#include "preload/packer.hpp"

namespace ferry::preload {

class PackBuffer {
 public:
  explicit PackBuffer(ferry_comm comm) : packer(comm) {}

  // Makes room for `bytes` of packed data that stand for the program's buffer.
  std::byte* begin(const Datatype& type, const void* buffer, size_t bytes);
  // Both copy the packed bytes from `offset` on: of consecutive elements, or of one listed block.
  void copy(Direction direction, size_t offset, size_t bytes);
  void copy_listed(Direction direction, size_t rank);
  void end();

  Packer packer;
  Scratch scratch;
  // By rank, in bytes: as Ferry gets them, and where each block lies in the program's buffer.
  std::vector<size_t> counts, offsets;
  std::vector<ptrdiff_t> places;

 private:
  const Datatype* type_ = nullptr;
  const void* buffer_ = nullptr;
  std::byte* packed_ = nullptr;
};

}  // namespace ferry::preload
