#include "gpu/stream_memory.hpp"

#include <sys/mman.h>

#include <map>
#include <mutex>

#include "base/error.hpp"
#include "gpu/cuda/gpu_state.hpp"

namespace ferry {
namespace {

using Block = StreamMemory::Block;

struct BlockPool {
  static BlockPool& instance() {
    static auto& only = *new BlockPool;
    return only;
  }

  std::mutex mutex;
  std::vector<Block> idle;
  // A graph may outlive every communicator, and needs its context and its kernels.
  std::map<uint64_t, std::pair<cuda::PrimaryContext, std::shared_ptr<cuda::Kernels>>> kept;
};

// Registered rather than allocated by CUDA, which would unmap it in a reset.
std::byte* allocate_pinned(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_with_errno("allocate memory for a stream");
  cuda::driver().register_host(memory, bytes,
                               CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  CUdeviceptr on_device = 0;
  cuda::driver().host_on_device(&on_device, memory, 0);
  if (on_device != cuda::address(static_cast<std::byte*>(memory)))
    fail(FERRY_ERR_UNSUPPORTED, "this GPU sees pinned memory at other addresses than the host");
  return static_cast<std::byte*>(memory);
}

Block take(Gpu& gpu, bool on_device, size_t bytes) {
  Block block{nullptr, std::bit_ceil(std::max(bytes, 64 * KiB)), on_device, gpu.life()};
  {
    BlockPool& pool = BlockPool::instance();
    const std::lock_guard held(pool.mutex);
    const auto found = std::ranges::find_if(pool.idle, [&](const Block& idle) {
      return idle.bytes == block.bytes && idle.on_device == on_device && idle.life == block.life;
    });
    if (found != pool.idle.end()) {
      block = std::exchange(*found, pool.idle.back());
      pool.idle.pop_back();
      return block;
    }
  }
  const ContextScope scope(gpu);
  CUdeviceptr memory = 0;
  if (on_device) cuda::driver().allocate(&memory, block.bytes);
  block.data = on_device ? reinterpret_cast<std::byte*>(memory) : allocate_pinned(block.bytes);
  return block;
}

}  // namespace

StreamMemory::StreamMemory(Gpu& gpu) : blocks_{take(gpu, false, sizeof(StreamWords))} {
  words_ = new (blocks_[0].data) StreamWords{};
  std::shared_ptr<cuda::Kernels> kernels = cuda::Kernels::of(gpu.state().context());
  BlockPool& pool = BlockPool::instance();
  const std::lock_guard held(pool.mutex);
  pool.kept.try_emplace(gpu.life(), gpu.device(), std::move(kernels));
}

StreamMemory::~StreamMemory() {
  if (abandoned_) return;
  BlockPool& pool = BlockPool::instance();
  const std::lock_guard held(pool.mutex);
  pool.idle.insert(pool.idle.end(), blocks_.begin(), blocks_.end());
}

std::byte* StreamMemory::grown(Gpu& gpu, Block& latest, bool on_device, size_t bytes) {
  if (bytes > latest.bytes) latest = blocks_.emplace_back(take(gpu, on_device, bytes));
  return latest.data;
}

}  // namespace ferry
