#include "gpu/cuda/launcher.hpp"

namespace ferry::cuda {
namespace {

// Packets are aligned to the target, because the L1 cache merges narrow loads but not narrow
// stores.
unsigned skew_of(const KernelArguments& job) {
  const size_t width = job.target.width;
  const size_t past = address(job.target.data) % (width * job.share);
  const bool between_elements = past % (width * element_bytes(job.reduction.dtype)) == 0;
  return between_elements ? static_cast<unsigned>(past / width) : 0;
}

}  // namespace

void Launcher::launch(KernelArguments job) {
  const ferry_dtype dtype = job.reduction.dtype;
  if (is_narrow(dtype))
    job.share = static_cast<unsigned>(2 * sizeof(Packet) / sizeof(float) * element_bytes(dtype));
  const size_t block_bytes = size_t{block_threads} * job.share;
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
