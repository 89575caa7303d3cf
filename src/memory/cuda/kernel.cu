#include "memory/cuda/kernel_thread.hpp"
#include "memory/cuda/pack_kernel.hpp"

// Four blocks to a multiprocessor keep enough loads in flight, and leave 64 registers a thread.
extern "C" __global__ void __launch_bounds__(ferry::cuda::block_threads, 4)
    ferry_elementwise(const __grid_constant__ ferry::cuda::KernelArguments job) {
  ferry::cuda::run_thread(job, uint64_t{blockIdx.x} * blockDim.x + threadIdx.x,
                          uint64_t{gridDim.x} * blockDim.x);
}

extern "C" __global__ void __launch_bounds__(ferry::cuda::block_threads)
    ferry_pack_views(const __grid_constant__ ferry::cuda::PackArguments batch) {
  ferry::cuda::run_pack_thread(batch, uint64_t{blockIdx.x} * blockDim.x + threadIdx.x,
                               uint64_t{gridDim.x} * blockDim.x);
}
