#include "gpu/cuda/guard_kernel.hpp"
#include "gpu/cuda/kernel_thread.hpp"
#include "gpu/cuda/pack_kernel.hpp"

using ferry::cuda::block_threads;

// The first two do not loop over their grids. Short blocks leave no multiprocessor idle at the end,
// and share the GPU well with the application's kernels.
//
// The bounds ask for room for 1024 threads on a multiprocessor, the most that sm_75 has.
// With CUDA 13.0, for sm_75 to sm_120, the elementwise kernel takes 41 to 48 registers and the pack
// kernel 54 to 56, and neither spills. To print the counts:
//   make -W src/gpu/cuda/kernel.cu NVCCFLAGS=-Xptxas=-v build/obj/src/gpu/cuda/kernel.fatbin
extern "C" __global__ void __launch_bounds__(block_threads, 4)
    ferry_elementwise(const __grid_constant__ ferry::cuda::KernelArguments job) {
  ferry::cuda::run_thread(job, blockIdx.x, threadIdx.x);
}

extern "C" __global__ void __launch_bounds__(block_threads, 4)
    ferry_pack_views(const __grid_constant__ ferry::cuda::PackArguments batch) {
  ferry::cuda::run_pack_thread(batch, blockIdx.x, threadIdx.x);
}

extern "C" __global__ void __launch_bounds__(block_threads)
    ferry_guard(const __grid_constant__ ferry::cuda::GuardArguments job) {
  const bool leads = threadIdx.x == 0;
  if (__syncthreads_or(leads && *job.failed != 0)) {
    ferry::cuda::spoil_outputs(job, threadIdx.x);
    __threadfence_system();
    __syncthreads();
  }
  if (leads) ferry::cuda::end_call(job);
}
