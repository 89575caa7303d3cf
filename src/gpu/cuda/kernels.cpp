#include "gpu/cuda/kernels.hpp"

#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/signals_blocked.hpp"
#include "gpu/cuda/guard_kernel.hpp"
#include "gpu/cuda/kernel.hpp"
#include "gpu/cuda/pack_kernel.hpp"

// kernel.cu, as compiled by rules.mk.
asm(R"(
  .pushsection .rodata
  .balign 16
  .globl ferry_kernel_image
  .hidden ferry_kernel_image
ferry_kernel_image:
  .incbin "kernel.fatbin"
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const unsigned char ferry_kernel_image[];

namespace ferry::cuda {
namespace {

[[noreturn]] void refuse_old_driver() {
  fail(FERRY_ERR_UNSUPPORTED, "Ferry's GPU kernels were built with CUDA ",
       version_text(CUDA_VERSION), ", but this driver is for CUDA ", version_text(driver_version()),
       ": update the driver, or build Ferry with a Toolkit no newer than the driver");
}

}  // namespace

std::shared_ptr<Kernels> Kernels::of(const Context& context) {
  static std::mutex mutex;
  static std::map<unsigned long long, std::weak_ptr<Kernels>> by_context;
  const std::lock_guard held(mutex);
  std::shared_ptr<Kernels> kernels = by_context[context.id].lock();
  if (!kernels) by_context[context.id] = kernels = std::make_shared<Kernels>(context);
  return kernels;
}

Kernels::Kernels(const Context& context) : context_(context) {
  const SignalsBlocked blocked;
  loaded_ = std::async(std::launch::async, [this] { return load(); });
}

bool Kernels::ready() const {
  return loaded_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

Kernels::Functions Kernels::load() {
  // Machine code runs on any driver of its Toolkit's major version.
  if (driver_version() / 1000 < CUDA_VERSION / 1000) refuse_old_driver();
  const Current current(context_);
  CUmodule image = nullptr;
  const CUresult result = driver().load_module.unchecked(&image, ferry_kernel_image);
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) refuse_old_driver();
  if (result != CUDA_SUCCESS) fail_call(driver().load_module.name, result);
  module_ = Module(image, {context_});
  Functions functions;
  driver().get_function(&functions.elementwise, image, kernel_name);
  driver().get_function(&functions.pack, image, pack_kernel_name);
  driver().get_function(&functions.guard, image, guard_kernel_name);
  return functions;
}

}  // namespace ferry::cuda
