// Launches the kernels on a queue. The first launch loads all of their code.
#pragma once

#include "memory/cuda/kernel.hpp"
#include "memory/cuda/pack_kernel.hpp"
#include "memory/cuda/queue.hpp"

namespace ferry::cuda {

class Launcher {
 public:
  explicit Launcher(Queue& queue) : queue_(queue) {}

  // Works out the skew itself.
  void launch(KernelArguments job);
  void launch(PackArguments& batch) { launch(pack_, batch.blocks, &batch); }

 private:
  void load();
  void launch(const CUfunction& kernel, uint64_t blocks, void* arguments);

  Queue& queue_;
  Module module_;
  CUfunction elementwise_ = nullptr;
  CUfunction pack_ = nullptr;
};

}  // namespace ferry::cuda
