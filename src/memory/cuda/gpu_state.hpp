// What a Gpu holds. All but the context and the queue is made on first use.
#pragma once

#include <optional>

#include "memory/cuda/launcher.hpp"
#include "memory/cuda/uploader.hpp"

namespace ferry {

struct Gpu::State {
  explicit State(int device) : context(device), queue(context.get()), uploader(queue) {}

  // The queue, with every earlier upload on it.
  cuda::Queue& flushed_queue() {
    uploader.flush();
    return queue;
  }

  const cuda::Launcher& loaded_launcher() {
    return launcher ? *launcher : launcher.emplace(context);
  }

  cuda::PrimaryContext context;
  cuda::Queue queue;
  cuda::Uploader uploader;
  std::optional<cuda::Launcher> launcher;
  cuda::Pinned download_block;
  std::optional<ChunkPool> download_pool;
  std::optional<DeviceBuffer> temporaries;
};

}  // namespace ferry
