// Gathers bytes bound for the device in a ring of pinned buffers.
#pragma once

#include <span>

#include "memory/cuda/queue.hpp"

namespace ferry::cuda {

class Uploader {
 public:
  explicit Uploader(Queue& queue) : queue_(queue) {}

  // Waits for the queue only to enter a half of the ring that is still being copied.
  void add(std::byte* target, std::span<const std::byte> bytes);
  // Queues the copy of what has been gathered.
  void flush();

 private:
  static constexpr size_t ring_bytes = 4 * MiB;
  static constexpr size_t half_bytes = ring_bytes / 2;
  static constexpr size_t largest_copy = 512 * KiB;

  std::byte* end() const { return ring_.get() + half_ * half_bytes + filled_; }
  void change_halves();

  Queue& queue_;
  Pinned ring_;
  size_t half_ = 0;
  size_t filled_ = 0;    // of that half
  size_t gathered_ = 0;  // the last of those bytes, whose copy is not queued yet
  std::byte* target_ = nullptr;
  Ticket other_half_free_ = 0;
  Ticket all_free_ = 0;
};

}  // namespace ferry::cuda
