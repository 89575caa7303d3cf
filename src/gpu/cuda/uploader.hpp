// Gathers bytes bound for the device in a ring of pinned memory. Each piece of a buffer has a
// region of the ring to itself, so it makes one copy even if several buffers arrive interleaved.
#pragma once

#include <array>
#include <span>

#include "gpu/cuda/queue.hpp"

namespace ferry::cuda {

class Uploader {
 public:
  explicit Uploader(Queue& queue) : queue_(queue) {}

  // As Gpu::upload. Waits for the queue only if the whole ring is still being copied.
  void add(std::span<std::byte> buffer, size_t offset, std::span<const std::byte> bytes);
  // Queues the copies of unfinished pieces.
  void flush();

 private:
  struct Region {
    size_t start = 0;  // in the ring
    size_t bytes = 0;
    size_t filled = 0;
    std::byte* target = nullptr;
    Ticket copied = 0;  // 0 while it gathers
  };
  static constexpr size_t ring_bytes = 16 * MiB;
  static constexpr size_t most_regions = 256;

  // Positions count from the oldest.
  Region& region_at(size_t position) { return regions_[(oldest_ + position) % most_regions]; }
  Region& region_for(std::byte* target, size_t bytes);
  size_t make_room(size_t bytes);
  void queue_copy(Region& region);
  void drop_oldest();

  Queue& queue_;
  Pinned ring_;
  std::array<Region, most_regions> regions_;
  size_t oldest_ = 0;
  size_t held_ = 0;
  size_t gathering_ = 0;
};

}  // namespace ferry::cuda
