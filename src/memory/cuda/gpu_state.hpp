// What a Gpu holds. Its memory is allocated on first use.
#pragma once

#include <optional>

#include "memory/cuda/packer.hpp"
#include "memory/cuda/uploader.hpp"

namespace ferry {

struct Gpu::State {
  explicit State(int device) : context(device), queue(context.get()) {}

  // Queues what has been gathered. Only one of the two ever holds anything back.
  void flush() {
    uploader.flush();
    packer.flush();
  }
  cuda::Queue& flushed_queue() {
    flush();
    return queue;
  }

  cuda::PrimaryContext context;
  cuda::Queue queue;
  cuda::Launcher launcher{queue};
  cuda::Uploader uploader{queue};
  cuda::Packer packer{launcher, queue};
  cuda::Pinned download_block;
  std::optional<ChunkPool> download_pool;
  std::optional<DeviceBuffer> temporaries;
};

}  // namespace ferry
