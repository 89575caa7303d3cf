// Working memory for plans, packed views and relays, on the host or a GPU, shared by all
// communicators.
#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "base/list.hpp"
#include "gpu/storage.hpp"

namespace ferry {

class ScratchPool {
 public:
  struct Allocation : Linked<> {
    std::byte* data = nullptr;
    size_t bytes = 0;
    int device = Location::host;
    ScratchPool* pool = nullptr;
    Storage storage;
  };

  explicit ScratchPool(Gpus& gpus) : gpus_(gpus) {}

  Allocation& take(int device, size_t wanted) {
    // Rounds up to one of a few sizes, so that calls of growing size leave few unused allocations.
    const size_t bytes =
        std::bit_ceil(std::max(wanted, device == Location::host ? 4 * KiB : 64 * KiB));
    if (device != Location::host) drop_lost_blocks(device);
    Allocation* best = nullptr;
    for (Allocation& block : idle_) {
      if (block.device != device || block.bytes < bytes) continue;
      if (best == nullptr || block.bytes < best->bytes) best = &block;
      if (block.bytes == bytes) break;
    }
    if (best == nullptr) return *blocks_.emplace_back(make(device, bytes));
    best->unlink();
    return *best;
  }

  // The allocation is the next to be reused, while it is still in the cache.
  static void give_back(Allocation& block) { block.pool->idle_.push_front(block); }

  // Never reuses the allocation. This is for memory that a peer may still write to.
  static void abandon(Allocation& block) { block.storage.abandon(); }

 private:
  void drop_lost_blocks(int device) {
    gpus_[device];  // notices a device reset
    for (Allocation& block : idle_) {
      if (block.storage.is_lost()) block.unlink();
    }
  }

  std::unique_ptr<Allocation> make(int device, size_t bytes) {
    auto block = std::make_unique<Allocation>();
    block->pool = this;
    block->bytes = bytes;
    block->device = device;
    block->storage = Storage(gpus_, device, bytes, FERRY_BYTE);
    block->data = block->storage.tensor().data;
    return block;
  }

  Gpus& gpus_;
  std::vector<std::unique_ptr<Allocation>> blocks_;
  List<Allocation> idle_;
};

// Scratch for a scope.
class BorrowedScratch {
 public:
  BorrowedScratch(ScratchPool& pool, int device, size_t bytes) : block_(pool.take(device, bytes)) {}
  ~BorrowedScratch() { ScratchPool::give_back(block_); }
  BorrowedScratch(const BorrowedScratch&) = delete;
  BorrowedScratch& operator=(const BorrowedScratch&) = delete;
  std::byte* data() const { return block_.data; }

 private:
  ScratchPool::Allocation& block_;
};

}  // namespace ferry
