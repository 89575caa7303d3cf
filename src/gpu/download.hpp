// Reads a device buffer from front to back through a pipeline of pinned buffers.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "gpu/gpu.hpp"

namespace ferry {

// Downloads share a bounded pool on their Gpu; one that finds it empty waits its turn.
// Cheap to construct, reusable, and free of allocation once warm.
class Download {
 public:
  void start(Gpu& gpu, const std::byte* source, size_t bytes);
  // Queues more copies, and returns the next bytes that have reached the host, which may be none.
  // Except at the end of the buffer, their number is a multiple of largest_element.
  std::span<const std::byte> ready();
  void consume(size_t bytes);
  // Gives back what it holds; afterwards nothing reads the source. Harmless if not started.
  void stop() noexcept;

 private:
  struct Piece {
    std::byte* chunk = nullptr;
    size_t bytes = 0;
    Ticket arrival = 0;
  };
  static constexpr size_t depth = 4;

  void queue_copies();
  void release_oldest();

  Gpu* gpu_ = nullptr;
  std::span<const std::byte> unqueued_;
  size_t piece_bytes_ = 0;
  std::array<Piece, depth> pieces_{};  // a ring
  size_t oldest_ = 0;
  size_t held_ = 0;
  size_t consumed_ = 0;  // of the oldest piece
};

}  // namespace ferry
