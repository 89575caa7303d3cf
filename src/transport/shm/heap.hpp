// The memory of ferry_alloc: one anonymous file for each process, which its neighbours can map.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include "base/descriptor.hpp"
#include "transport/shm/free_ranges.hpp"

namespace ferry {

// How a neighbour finds a buffer in a heap.
struct HeapPlace {
  uint64_t offset = 0;
  uint32_t inode = 0;  // the low bits, to check that the descriptor still names the heap's file
  int32_t descriptor = -1;

  explicit operator bool() const { return descriptor >= 0; }
};

class Heap {
 public:
  // Outlives every runtime, as its buffers may. Safe on any thread.
  static Heap& of_this_process();

  std::byte* allocate(size_t bytes);
  // Returns 0 if `buffer` did not come from allocate.
  size_t length_of(const void* buffer);
  // Returns false if `buffer` did not come from allocate.
  bool release(void* buffer);
  // Call this in a forked child, which does not inherit the mapping and must not change the file.
  void disown();

  // Returns an empty place unless all of the bytes are in the heap.
  HeapPlace find(const std::byte* data, size_t bytes) const {
    const size_t end = file_bytes_.load(std::memory_order_acquire);
    if (end == 0) return {};  // another thread may still be setting the other fields
    const uintptr_t offset = reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(base_);
    if (offset >= end || bytes > end - offset) return {};
    return {offset, inode_, file_.get()};
  }

 private:
  Heap() = default;
  void open(size_t least_bytes);
  void commit(size_t offset, size_t bytes);
  bool take_pages(size_t offset, size_t bytes);
  void take_huge_pages(size_t offset, size_t bytes);
  bool discard(size_t offset, size_t bytes);
  void exclude_from_core_dumps(FreeRanges::Range range);

  Descriptor file_;
  uint32_t inode_ = 0;
  std::byte* base_ = nullptr;
  std::atomic<size_t> file_bytes_ = 0;  // only grows, so that no neighbour can touch past the end
  std::mutex mutex_;
  std::map<size_t, size_t> used_;  // offset to length
  FreeRanges free_;
};

}  // namespace ferry
