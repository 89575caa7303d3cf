// Gathers bytes bound for the device in a ring of pinned buffers.
#pragma once

#include <array>
#include <span>

#include "memory/cuda/queue.hpp"

namespace ferry::cuda {

class Uploader {
 public:
  explicit Uploader(Queue& queue) : queue_(queue) {}

  // Waits for the queue only if the whole ring is still being copied.
  void add(std::byte* target, std::span<const std::byte> bytes);
  // Queues the copy of what has been gathered.
  void flush();

 private:
  static constexpr size_t chunk_bytes = 512 * KiB;
  static constexpr size_t chunks = 8;

  std::byte* end() const { return ring_.get() + chunk_ * chunk_bytes + filled_; }
  void next_chunk();

  Queue& queue_;
  Pinned ring_;
  std::array<Ticket, chunks> free_after_{};
  size_t chunk_ = 0;
  size_t filled_ = 0;    // of that chunk
  size_t gathered_ = 0;  // the last of those bytes, whose copy is not queued yet
  std::byte* target_ = nullptr;
};

}  // namespace ferry::cuda
