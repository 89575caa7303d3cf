// Launches the kernels on a queue.
#pragma once

#include "gpu/cuda/guard_kernel.hpp"
#include "gpu/cuda/kernel.hpp"
#include "gpu/cuda/kernels.hpp"
#include "gpu/cuda/pack_kernel.hpp"
#include "gpu/cuda/queue.hpp"

namespace ferry::cuda {

class Launcher {
 public:
  explicit Launcher(Queue& queue) : queue_(queue) {}

  // Starts loading the kernels, and returns whether they are loaded. A launch before then blocks.
  bool ready() { return ready_ || (ready_ = kernels().ready()); }
  void await_kernels() { kernels().functions(); }

  // Works out the skew itself.
  void launch(KernelArguments job);
  void launch(PackArguments& batch) { launch(kernels().functions().pack, batch.blocks, &batch); }
  void launch(GuardArguments& job) { launch(kernels().functions().guard, 1, &job); }

 private:
  Kernels& kernels() { return *(kernels_ ? kernels_ : kernels_ = Kernels::of(queue_.context())); }
  void launch(CUfunction kernel, uint64_t blocks, void* arguments);

  Queue& queue_;
  std::shared_ptr<Kernels> kernels_;
  bool ready_ = false;
};

}  // namespace ferry::cuda
