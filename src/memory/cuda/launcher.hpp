// Loads the kernels into a context and launches them.
#pragma once

#include "memory/cuda/kernel.hpp"
#include "memory/cuda/pack_kernel.hpp"
#include "memory/cuda/queue.hpp"

namespace ferry::cuda {

class Launcher {
 public:
  // Loads all of the code at once, so that no launch has to.
  explicit Launcher(const PrimaryContext& context);

  void launch(Queue& queue, KernelArguments arguments) const;
  void launch(Queue& queue, PackArguments& arguments) const;

 private:
  void launch(Queue& queue, CUfunction kernel, uint64_t threads, void* arguments) const;

  Module module_;
  CUfunction elementwise_ = nullptr;
  CUfunction pack_ = nullptr;
  uint64_t most_blocks_ = 0;
};

}  // namespace ferry::cuda
