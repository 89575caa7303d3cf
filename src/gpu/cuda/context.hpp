// CUDA contexts: telling whether one still lives, and making one current.
#pragma once

#include "gpu/cuda/driver.hpp"
#include "gpu/gpu.hpp"

namespace ferry::cuda {

// A context between two resets. A reset keeps the primary context's handle, but changes its id.
struct Context {
  static Context of(CUcontext handle) {
    Context context{handle};
    driver().context_id(handle, &context.id);
    return context;
  }

  bool alive() const noexcept {
    unsigned long long now = 0;
    return driver().context_id.unchecked(handle, &now) == CUDA_SUCCESS && now == id;
  }
  bool operator==(const Context&) const = default;

  CUcontext handle = nullptr;
  unsigned long long id = 0;
};

// Returns whether it had to push the context. Usually the application has made it current already.
inline bool enter_context(CUcontext context) {
  CUcontext current = nullptr;
  driver().current_context(&current);
  if (current != context) driver().push_context(context);
  return current != context;
}

inline void leave_context() noexcept {
  CUcontext popped = nullptr;
  driver().pop_context.unchecked(&popped);
}

// Makes a context current for a scope, in which no call can invalidate a graph capture.
class Current {
 public:
  explicit Current(CUcontext context) : pushed_(enter_context(context)) {}
  explicit Current(const Context& context) : Current(context.handle) {}
  ~Current() {
    if (pushed_) leave_context();
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

 private:
  CaptureExemption exemption_;
  bool pushed_;
};

// Runs release with the context current, unless the context has ended and released everything.
template <typename Release>
void release_in(const Context& context, const Release& release) noexcept {
  if (!context.alive() || driver().push_context.unchecked(context.handle) != CUDA_SUCCESS) return;
  const CaptureExemption exemption;
  release();
  leave_context();
}

// Keeps a device's primary context from ending, except by a reset.
class PrimaryContext {
 public:
  explicit PrimaryContext(int ordinal);
  ~PrimaryContext() { driver().release_primary.unchecked(device_); }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  const Context& get() const { return context_; }

 private:
  CUdevice device_ = 0;
  Context context_;
};

}  // namespace ferry::cuda
