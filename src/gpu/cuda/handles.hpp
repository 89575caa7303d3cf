// Owners of the driver's objects. Releasing ignores errors: at exit the driver may be gone.
#pragma once

#include <memory>

#include "gpu/cuda/context.hpp"

namespace ferry::cuda {

template <auto Destroy>
struct Releaser {
  template <typename T>
  void operator()(T* object) const {
    release_in(context, [object] { (driver().*Destroy).unchecked(object); });
  }
  Context context;
};

using Stream = std::unique_ptr<CUstream_st, Releaser<&Driver::destroy_stream>>;
using Event = std::unique_ptr<CUevent_st, Releaser<&Driver::destroy_event>>;
using Module = std::unique_ptr<CUmod_st, Releaser<&Driver::unload_module>>;
using Pinned = std::unique_ptr<std::byte, Releaser<&Driver::free_pinned>>;

// The stream has the highest priority, because other ranks are waiting for its work.
inline Stream make_stream(const Context& context) {
  const Current current(context);
  int least = 0;
  int greatest = 0;
  driver().priority_range(&least, &greatest);
  CUstream stream = nullptr;
  driver().create_stream(&stream, CU_STREAM_NON_BLOCKING, greatest);
  return {stream, {context}};
}

inline Event make_event(const Context& context) {
  const Current current(context);
  CUevent event = nullptr;
  driver().create_event(&event, CU_EVENT_DISABLE_TIMING);
  return {event, {context}};
}

// Needs no current context.
inline bool has_happened(const Event& event) {
  const CaptureExemption exemption;
  return driver().query_event.finished(event.get());
}

inline Pinned make_pinned(const Context& context, size_t bytes) {
  const Current current(context);
  void* memory = nullptr;
  driver().allocate_pinned(&memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
  return {static_cast<std::byte*>(memory), {context}};
}

}  // namespace ferry::cuda
