// Owners of the driver's objects. Releasing ignores errors: at exit the driver may be gone.
#pragma once

#include <memory>

#include "memory/cuda/driver.hpp"

namespace ferry::cuda {

// Returns whether it had to push the context, which the application has mostly made current.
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

// Makes a context current for a scope.
class Current {
 public:
  explicit Current(CUcontext context) : pushed_(enter_context(context)) {}
  ~Current() {
    if (pushed_) leave_context();
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

 private:
  bool pushed_;
};

// Runs release with context current, unless that context is gone.
template <typename Release>
void release_in(CUcontext context, const Release& release) noexcept {
  if (driver().push_context.unchecked(context) != CUDA_SUCCESS) return;
  release();
  leave_context();
}

class PrimaryContext {
 public:
  explicit PrimaryContext(int ordinal) {
    driver().get_device(&device_, ordinal);
    driver().retain_primary(&context_, device_);
  }
  ~PrimaryContext() { driver().release_primary.unchecked(device_); }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  CUcontext get() const { return context_; }

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

template <auto Destroy>
struct Releaser {
  template <typename T>
  void operator()(T* object) const {
    release_in(context, [object] { (driver().*Destroy).unchecked(object); });
  }
  CUcontext context = nullptr;
};

using Stream = std::unique_ptr<CUstream_st, Releaser<&Driver::destroy_stream>>;
using Event = std::unique_ptr<CUevent_st, Releaser<&Driver::destroy_event>>;
using Module = std::unique_ptr<CUmod_st, Releaser<&Driver::unload_module>>;
using Pinned = std::unique_ptr<std::byte, Releaser<&Driver::free_pinned>>;

// Of the highest priority: other ranks are waiting for this work.
inline Stream make_stream(CUcontext context) {
  const Current current(context);
  int least = 0;
  int greatest = 0;
  driver().priority_range(&least, &greatest);
  CUstream stream = nullptr;
  driver().create_stream(&stream, CU_STREAM_NON_BLOCKING, greatest);
  return {stream, {context}};
}

inline Event make_event(CUcontext context) {
  const Current current(context);
  CUevent event = nullptr;
  driver().create_event(&event, CU_EVENT_DISABLE_TIMING);
  return {event, {context}};
}

inline Pinned make_pinned(CUcontext context, size_t bytes) {
  const Current current(context);
  void* memory = nullptr;
  driver().allocate_pinned(&memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
  return {static_cast<std::byte*>(memory), {context}};
}

}  // namespace ferry::cuda
