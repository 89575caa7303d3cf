// Tells host memory from device memory.
#pragma once

#include <cstdint>

namespace ferry {

struct Location {
  static constexpr int host = -1;

  int device = host;       // the CUDA ordinal, for device and managed memory
  bool pinned = false;     // host memory that a stream may be writing
  int16_t pinned_for = 0;  // the GPU that was current then

  bool on_device() const { return device != host; }
  bool streams_reach_it() const { return on_device() || pinned; }
  bool operator==(const Location&) const = default;
};

// Whether the process has loaded the CUDA driver, which Ferry never does itself. Until it has,
// no pointer can be a device's, and this costs a load or two. Safe on any thread.
bool cuda_driver_loaded();

// Needs cuda_driver_loaded(). Safe on any thread, with or without a current context. Throws
// UNSUPPORTED for memory that Ferry's context cannot reach.
Location locate(const void* pointer);

// Throws unless that CUcontext is the device's primary one.
void require_primary_context(void* context, int device);

}  // namespace ferry
