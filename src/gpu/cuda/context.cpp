#include "gpu/cuda/context.hpp"

#include <array>
#include <atomic>

#include "base/error.hpp"

namespace ferry {
namespace {

using cuda::driver;

// Returns null if the device has no active primary context. Never creates one.
CUcontext living_primary(int ordinal) {
  return primary_context_runs(ordinal) ? cuda::PrimaryContext(ordinal).get().handle : nullptr;
}

}  // namespace

bool primary_context_runs(int ordinal) {
  CUdevice device = 0;
  unsigned flags = 0;
  int active = 0;
  driver().get_device(&device, ordinal);
  driver().primary_state(device, &flags, &active);
  return active != 0;
}

cuda::PrimaryContext::PrimaryContext(int ordinal) {
  const CaptureExemption exemption;
  CUcontext handle = nullptr;
  driver().get_device(&device_, ordinal);
  driver().retain_primary(&handle, device_);
  context_ = Context::of(handle);
}

void require_primary_context(void* context, int device) {
  static std::array<std::atomic<void*>, 64> last_seen{};
  std::atomic<void*>& primary = last_seen[static_cast<size_t>(device) % last_seen.size()];
  if (context == primary.load(std::memory_order_relaxed)) return;
  if (context != living_primary(device)) {
    fail(FERRY_ERR_UNSUPPORTED, "a buffer on GPU ", device, " belongs to a context from ",
         "cuCtxCreate, but Ferry works in the primary context: allocate it there, with the CUDA ",
         "runtime or after cuDevicePrimaryCtxRetain");
  }
  primary.store(context, std::memory_order_relaxed);
}

CaptureExemption::CaptureExemption() noexcept {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  if (cuda::driver_usable() && driver().exchange_capture_mode.unchecked(&mode) == CUDA_SUCCESS &&
      mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
    earlier_mode_ = mode;
  }
}

CaptureExemption::~CaptureExemption() {
  if (!earlier_mode_) return;
  auto mode = static_cast<CUstreamCaptureMode>(*earlier_mode_);
  driver().exchange_capture_mode.unchecked(&mode);
}

}  // namespace ferry
