// Loads the kernel into a context and launches it.
#pragma once

#include "memory/cuda/kernel.hpp"
#include "memory/cuda/queue.hpp"

namespace ferry::cuda {

class Launcher {
 public:
  // Loads all of the code at once, so that no launch has to.
  explicit Launcher(const PrimaryContext& context);

  void launch(Queue& queue, KernelArguments arguments) const;

 private:
  Module module_;
  CUfunction function_ = nullptr;
  uint64_t most_blocks_ = 0;
};

}  // namespace ferry::cuda
