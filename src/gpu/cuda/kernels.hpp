// The kernels' code in one context. A process loads it once, on a thread of its own, since the
// driver may compile it first or wait for the application's running kernels.
#pragma once

#include <future>
#include <memory>

#include "gpu/cuda/handles.hpp"

namespace ferry::cuda {

class Kernels {
 public:
  struct Functions {
    CUfunction elementwise = nullptr;
    CUfunction pack = nullptr;
    CUfunction guard = nullptr;
  };

  // Starts loading the kernels, or shares those that are already loaded for this context.
  static std::shared_ptr<Kernels> of(const Context& context);

  explicit Kernels(const Context& context);

  // Whether `functions` would return at once.
  bool ready() const;
  // Throws if loading has failed.
  const Functions& functions() const { return loaded_.get(); }

 private:
  Functions load();

  const Context context_;
  Module module_;
  std::shared_future<Functions> loaded_;  // last, since its destructor waits for the thread
};

}  // namespace ferry::cuda
