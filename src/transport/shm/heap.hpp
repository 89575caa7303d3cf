// The memory of ferry_alloc: one anonymous file for each process, which its neighbours can map.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include "base/descriptor.hpp"

namespace ferry {

// How a neighbour finds a buffer in a heap.
struct HeapPlace {
  uint64_t offset = 0;
  uint32_t inode = 0;  // its low bits: the descriptor alone might name any file
  int32_t descriptor = -1;

  explicit operator bool() const { return descriptor >= 0; }
};

class Heap {
 public:
  // Outlives every runtime, as its buffers may. Safe on any thread.
  static Heap& of_this_process();

  std::byte* allocate(size_t bytes);
  // 0 unless allocate gave it.
  size_t length_of(const void* buffer);
  // False unless allocate gave it.
  bool release(void* buffer);
  // In a forked child, which has none of the mapping and must leave the file alone.
  void disown();

  // Nothing, unless all of it is in the heap.
  HeapPlace find(const std::byte* data, size_t bytes) const {
    const size_t end = file_bytes_.load(std::memory_order_acquire);
    if (end == 0) return {};  // and the rest may be being set up
    const uintptr_t offset = reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(base_);
    if (offset >= end || bytes > end - offset) return {};
    return {offset, inode_, file_.get()};
  }

 private:
  using Ranges = std::map<size_t, size_t>;  // offset to length

  Heap() = default;
  void open(size_t least_bytes);
  std::byte* carve(Ranges::iterator gap, size_t offset, size_t bytes);
  void commit(size_t offset, size_t bytes);
  bool take_pages(size_t offset, size_t bytes);
  void take_huge_pages(size_t offset, size_t bytes);
  bool discard(size_t offset, size_t bytes);

  Descriptor file_;
  uint32_t inode_ = 0;
  std::byte* base_ = nullptr;
  std::atomic<size_t> file_bytes_ = 0;  // only grows, so that no neighbour can touch past the end
  std::mutex mutex_;
  Ranges used_;
  Ranges free_;
};

}  // namespace ferry
