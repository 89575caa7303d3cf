#include "memory/cuda/launcher.hpp"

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

// The L1 cache joins narrow loads, whereas each narrow store goes on to L2. So it is the target's
// packets that are aligned.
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
  launch(elementwise_, (job.skew + job.bytes + block_bytes - 1) / block_bytes, &job);
}

void Launcher::load() {
  CUmodule image = nullptr;
  driver().load_module(&image, ferry_kernel_image);
  Module loaded(image, {queue_.context()});
  driver().get_function(&elementwise_, image, kernel_name);
  driver().get_function(&pack_, image, pack_kernel_name);
  module_ = std::move(loaded);
}

void Launcher::launch(const CUfunction& kernel, uint64_t blocks, void* arguments) {
  const Current current(queue_.context());
  if (!module_) load();
  driver().launch(kernel, static_cast<unsigned>(blocks), 1, 1, block_threads, 1, 1, 0,
                  queue_.append(), &arguments, nullptr);
}

}  // namespace ferry::cuda
