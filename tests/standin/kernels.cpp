// Runs the source of Ferry's kernels on the host, one thread of the grid after another.
#include <cstring>
#include <span>

#include "allocations.hpp"
#include "capture.hpp"
#include "handles.hpp"
#include "streams.hpp"

#define FERRY_CHECK_ALIGNMENT(pointer, alignment)      \
  if (standin::address_of(pointer) % (alignment) != 0) \
  standin::fault("misaligned access in a kernel")

#include "gpu/cuda/guard_kernel.hpp"
#include "gpu/cuda/kernel_thread.hpp"
#include "gpu/cuda/pack_kernel.hpp"

struct CUfunc_st {
  standin::Owner owner;
  enum Which : uint8_t { elementwise, pack, guard } which;
};

struct CUmod_st {
  standin::Owner owner;
  CUfunc_st elementwise{owner, CUfunc_st::elementwise}, pack{owner, CUfunc_st::pack},
      guard{owner, CUfunc_st::guard};
};

namespace standin {
namespace {

using ferry::cuda::block_threads;
using ferry::cuda::GuardArguments;
using ferry::cuda::KernelArguments;
using ferry::cuda::Operand;
using ferry::cuda::PackArguments;

Handles<CUmod_st>& modules() { return immortal<Handles<CUmod_st>>(); }

// Backwards, since a GPU promises no order.
template <typename Arguments, typename Thread>
void run_threads(const Arguments& arguments, uint32_t blocks, Thread run) {
  while (blocks-- > 0) {
    for (uint32_t thread = block_threads; thread-- > 0;) run(arguments, blocks, thread);
  }
}

void run_pack_grid(PackArguments batch, CUcontext context, uint32_t blocks) {
  for (ferry::cuda::PackTask& task : std::span(batch.tasks, batch.task_count)) {
    task.packed = reach_from(context, task.packed, size_t{task.words} * task.word_bytes);
    task.first = reach_from(context, task.first, task.word_bytes);
  }
  run_threads(batch, blocks, ferry::cuda::run_pack_thread);
}

void run_grid(KernelArguments job, CUcontext context, uint32_t blocks) {
  for (Operand* operand : {&job.target, &job.left, &job.right}) {
    if (operand->data == nullptr) continue;
    operand->data = reach_from(context, operand->data, job.bytes * operand->width);
  }
  run_threads(job, blocks, ferry::cuda::run_thread);
}

void run_guard(GuardArguments job, CUcontext context, uint32_t blocks) {
  if (blocks != 1) fault("the guard kernel is for one block");
  if (*job.failed != 0) {
    for (GuardArguments::Output& output : std::span(job.outputs, job.output_count))
      output.data = reach_from(context, output.data, output.bytes);
    for (uint32_t thread = 0; thread < block_threads; ++thread)
      ferry::cuda::spoil_outputs(job, thread);
  }
  ferry::cuda::end_call(job);
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuModuleLoadData(CUmodule* loaded, const void* image) {
  ++standin_counters.module_loads;
  if (const auto hook = standin_counters.on_module_load.load()) hook();
  return entry([&] {
    refuse_if_unsafe();
    constexpr uint32_t fat_binary_magic = 0xba55ed50;
    require(memcmp(image, &fat_binary_magic, sizeof fat_binary_magic) == 0,
            CUDA_ERROR_INVALID_IMAGE);
    require(driver_version() / 1000 >= CUDA_VERSION / 1000, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    *loaded = modules().add({Owner(current_context())});
  });
}

CUresult cuModuleUnload(CUmodule loaded) {
  return entry([&] { modules().destroy(loaded); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule loaded, const char* name) {
  return entry([&] {
    modules().check(loaded);
    const bool packs = strcmp(name, ferry::cuda::pack_kernel_name) == 0;
    const bool guards = strcmp(name, ferry::cuda::guard_kernel_name) == 0;
    require(packs || guards || strcmp(name, ferry::cuda::kernel_name) == 0, CUDA_ERROR_NOT_FOUND);
    *function = packs ? &loaded->pack : guards ? &loaded->guard : &loaded->elementwise;
  });
}

CUresult cuFuncLoad(CUfunction function) {
  return entry([&] { function->owner.context(); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned,
                        CUstream stream, void** parameters, void**) {
  ++standin_counters.launches;
  return entry([&] {
    CUcontext context = function->owner.context();
    require(context == current_context() && context == context_of(stream),
            CUDA_ERROR_INVALID_HANDLE);
    require(grid_x > 0 && grid_x <= INT32_MAX && block_x == block_threads);
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1);
    const bool guards = function->which == CUfunc_st::guard;
    const auto queue = [&](auto run, const auto* arguments) {
      submit(stream, {.run = std::bind_front(run, *arguments, context, grid_x), .urgent = guards});
    };
    if (guards) return queue(run_guard, static_cast<GuardArguments*>(parameters[0]));
    if (function->which == CUfunc_st::pack)
      return queue(run_pack_grid, static_cast<PackArguments*>(parameters[0]));
    queue(run_grid, static_cast<KernelArguments*>(parameters[0]));
  });
}
