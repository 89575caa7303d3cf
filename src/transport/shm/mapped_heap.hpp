// A neighbour's ferry_alloc heap, mapped into this process up to the highest address used so far.
#pragma once

#include <sys/types.h>

#include "transport/shm/heap.hpp"

namespace ferry {

class MappedHeap {
 public:
  explicit MappedHeap(pid_t owner) : owner_(owner) {}
  MappedHeap(MappedHeap&& other) noexcept
      : owner_(other.owner_),
        base_(std::exchange(other.base_, nullptr)),
        bytes_(std::exchange(other.bytes_, 0)),
        refused_(other.refused_) {}
  MappedHeap& operator=(MappedHeap&&) = delete;
  ~MappedHeap();

  // Null if it cannot be mapped. Valid until the next call, which may move the mapping.
  std::byte* reach(const HeapPlace& place, size_t bytes) {
    if (!place || (place.offset + bytes > bytes_ && !grow(place, place.offset + bytes))) {
      return nullptr;
    }
    return base_ + place.offset;
  }

 private:
  bool grow(const HeapPlace& place, size_t least_bytes);
  std::byte* map(const HeapPlace& place, size_t bytes) const;

  pid_t owner_;
  std::byte* base_ = nullptr;
  size_t bytes_ = 0;
  bool refused_ = false;
};

}  // namespace ferry
