// What a Gpu holds between two resets of its context. Memory is allocated on first use.
#pragma once

#include <optional>

#include "gpu/cuda/packer.hpp"
#include "gpu/cuda/uploader.hpp"

namespace ferry {

struct Gpu::State {
  State(int device, Ticket reached) : primary(device), queue(primary.get(), reached) {}

  const cuda::Context& context() const { return primary.get(); }
  // Returns the queue, after launching any short copies that were being batched.
  cuda::Queue& flushed_queue() {
    packer.flush();
    return queue;
  }

  cuda::PrimaryContext primary;
  cuda::Queue queue;
  cuda::Launcher launcher{queue};
  cuda::Uploader uploader{queue};
  cuda::Packer packer{launcher, queue};
  cuda::Pinned download_block;
  std::optional<ChunkPool> download_pool;
  std::optional<DeviceBuffer> temporaries;
  std::optional<DeviceBuffer> sample;
};

}  // namespace ferry
