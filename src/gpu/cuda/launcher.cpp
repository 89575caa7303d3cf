#include "gpu/cuda/launcher.hpp"

namespace ferry::cuda {
namespace {

// Packets are aligned to the target, because the L1 cache merges narrow loads but not narrow
// stores.
unsigned skew_of(const KernelArguments& job) {
  const size_t width = job.target.widened ? 2 : 1;
  const size_t past = address(job.target.data) % (width * sizeof(Packet));
  const bool between_elements = past % (width * element_bytes(job.reduction.dtype)) == 0;
  return between_elements ? static_cast<unsigned>(past / width) : 0;
}

}  // namespace

void Launcher::launch(KernelArguments job) {
  constexpr size_t block_bytes = block_threads * sizeof(Packet);
  job.skew = skew_of(job);
  launch(kernels().functions().elementwise, (job.skew + job.bytes + block_bytes - 1) / block_bytes,
         &job);
}

void Launcher::launch(CUfunction kernel, uint64_t blocks, void* arguments) {
  const Current current(queue_.context());
  driver().launch(kernel, static_cast<unsigned>(blocks), 1, 1, block_threads, 1, 1, 0,
                  queue_.append(), &arguments, nullptr);
}

}  // namespace ferry::cuda
