#include "memory/cuda/launcher.hpp"

#include <algorithm>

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

// Several waves, so that a multiprocessor which the application keeps busy delays little.
constexpr uint64_t blocks_per_multiprocessor = 16;

}  // namespace

Launcher::Launcher(const PrimaryContext& context) {
  const Current current(context.get());
  CUmodule image = nullptr;
  driver().load_module(&image, ferry_kernel_image);
  module_ = Module(image, {context.get()});
  driver().get_function(&elementwise_, image, kernel_name);
  driver().get_function(&pack_, image, pack_kernel_name);
  int multiprocessors = 0;
  driver().device_attribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                            context.device());
  most_blocks_ = static_cast<uint64_t>(multiprocessors) * blocks_per_multiprocessor;
}

void Launcher::launch(Queue& queue, KernelArguments arguments) const {
  launch(queue, elementwise_, (arguments.bytes + sizeof(Packet) - 1) / sizeof(Packet), &arguments);
}

void Launcher::launch(Queue& queue, PackArguments& arguments) const {
  launch(queue, pack_, arguments.words, &arguments);
}

void Launcher::launch(Queue& queue, CUfunction kernel, uint64_t threads, void* arguments) const {
  const uint64_t blocks = std::min((threads + block_threads - 1) / block_threads, most_blocks_);
  const Current current(queue.context());
  driver().launch(kernel, static_cast<unsigned>(blocks), 1, 1, block_threads, 1, 1, 0,
                  queue.append(), &arguments, nullptr);
}

}  // namespace ferry::cuda
