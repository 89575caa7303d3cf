// Runs the source of Ferry's kernel on the host, one thread of the grid after another.
#include <cstring>

#include "standin.hpp"

#define FERRY_CHECK_ALIGNMENT(pointer, alignment)      \
  if (standin::address_of(pointer) % (alignment) != 0) \
  standin::fault("misaligned access in a kernel")

#include "memory/cuda/kernel_thread.hpp"

struct CUmod_st {
  CUcontext context;
};

namespace standin {
namespace {

using ferry::cuda::KernelArguments;
using ferry::cuda::Operand;

void run_grid(KernelArguments job, int device, uint64_t threads) {
  for (Operand* operand : {&job.target, &job.left, &job.right}) {
    if (operand->data == nullptr) continue;
    const CUdeviceptr address = address_of(operand->data);
    operand->data = reach(address, job.bytes * (operand->widened ? 2 : 1));
    const Range range = resolve(address, 1);
    if (range.kind == Kind::device && range.device != device) {
      fault("a kernel touched another device's memory");
    }
  }
  for (uint64_t thread = 0; thread < threads; ++thread) {
    ferry::cuda::run_thread(job, thread, threads);
  }
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuModuleLoadData(CUmodule* loaded, const void* image) {
  return entry([&] {
    constexpr uint32_t fat_binary_magic = 0xba55ed50;
    require(memcmp(image, &fat_binary_magic, sizeof fat_binary_magic) == 0,
            CUDA_ERROR_INVALID_IMAGE);
    *loaded = new CUmod_st{current_context()};
  });
}

CUresult cuModuleUnload(CUmodule loaded) {
  return entry([&] { delete loaded; });
}

// A module has one function, so they share a handle.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule loaded, const char* name) {
  return entry([&] {
    require(strcmp(name, ferry::cuda::kernel_name) == 0, CUDA_ERROR_NOT_FOUND);
    *function = reinterpret_cast<CUfunction>(loaded);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned,
                        CUstream stream, void** parameters, void**) {
  return entry([&] {
    CUcontext context = reinterpret_cast<CUmodule>(function)->context;
    require(context == current_context() && context == context_of(stream),
            CUDA_ERROR_INVALID_HANDLE);
    require(grid_x > 0 && block_x > 0 && block_x <= ferry::cuda::block_threads);
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1);
    ++standin_counters.launches;
    submit(stream, std::bind_front(run_grid, *static_cast<KernelArguments*>(parameters[0]),
                                   context->device, uint64_t{grid_x} * block_x));
  });
}
