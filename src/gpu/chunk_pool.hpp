// Lends out equal chunks of a block that it does not own.
#pragma once

#include <array>
#include <cstddef>

#include "base/types.hpp"

namespace ferry {

class ChunkPool {
 public:
  static constexpr size_t chunk_bytes = MiB;
  static constexpr size_t chunks = 16;
  static constexpr size_t block_bytes = chunks * chunk_bytes;

  explicit ChunkPool(std::byte* block) {
    for (size_t i = 0; i < chunks; ++i) give_back(block + i * chunk_bytes);
  }

  size_t available() const { return available_; }
  std::byte* take() { return free_[--available_]; }
  void give_back(std::byte* chunk) { free_[available_++] = chunk; }

 private:
  std::array<std::byte*, chunks> free_{};
  size_t available_ = 0;
};

}  // namespace ferry
