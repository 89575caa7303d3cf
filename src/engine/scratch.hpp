// Working memory for plans, on the host or a GPU, shared by all communicators.
#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "memory/gpu.hpp"

namespace ferry {

class ScratchPool {
 public:
  struct Block {
    std::byte* data = nullptr;
    size_t bytes = 0;
    int device = Location::host;
    bool taken = false;
    std::unique_ptr<std::byte[]> on_host;
    std::unique_ptr<DeviceBuffer> on_device;
  };

  explicit ScratchPool(Gpus& gpus) : gpus_(gpus) {}

  Block& take(int device, size_t bytes) {
    Block* best = nullptr;
    for (const std::unique_ptr<Block>& block : blocks_) {
      const bool fits = !block->taken && block->device == device && block->bytes >= bytes;
      if (fits && (best == nullptr || block->bytes < best->bytes)) best = block.get();
    }
    if (best == nullptr) best = blocks_.emplace_back(make(device, bytes)).get();
    best->taken = true;
    return *best;
  }

  static void give_back(Block& block) { block.taken = false; }

  // For memory that a peer may yet write to.
  static void abandon(Block& block) {
    [[maybe_unused]] const std::byte* host = block.on_host.release();
    [[maybe_unused]] const DeviceBuffer* device = block.on_device.release();
  }

 private:
  std::unique_ptr<Block> make(int device, size_t wanted) {
    constexpr size_t alignment = 64;
    auto block = std::make_unique<Block>();
    // Few sizes, so that growing calls leave little behind.
    block->bytes = std::bit_ceil(std::max(wanted, 64 * KiB));
    block->device = device;
    if (device == Location::host) {
      block->on_host = std::make_unique_for_overwrite<std::byte[]>(block->bytes + alignment);
      block->data =
          block->on_host.get() + -reinterpret_cast<uintptr_t>(block->on_host.get()) % alignment;
    } else {
      block->on_device = std::make_unique<DeviceBuffer>(gpus_[device], block->bytes);
      block->data = block->on_device->data();
    }
    return block;
  }

  Gpus& gpus_;
  std::vector<std::unique_ptr<Block>> blocks_;
};

}  // namespace ferry
