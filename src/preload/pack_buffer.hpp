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
  // Of blocks that lie end to end. `offset` is into the packed bytes.
  void pack(size_t offset, size_t bytes);
  void unpack(size_t blocks, size_t bytes);
  void pack_listed(size_t rank);
  void unpack_listed();
  void end();

  Packer packer;
  Scratch scratch;
  // By rank, in bytes: as Ferry gets them, and where each block lies in the program's buffer.
  std::vector<size_t> counts, offsets;
  std::vector<ptrdiff_t> places;
  // Of an output, by rank: the bytes that a block has lacked since `begin`. They are not unpacked.
  std::vector<size_t> missing;

 private:
  std::byte* place_of(size_t offset) const;

  const Datatype* type_ = nullptr;
  const void* buffer_ = nullptr;
  std::byte* packed_ = nullptr;
};

}  // namespace ferry::preload
