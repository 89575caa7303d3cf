// StreamGate for a build without the Toolkit, which still takes pinned buffers that a stream may be
// filling. Declares the little of cuda.h that it needs.
#include <cstdint>

#include "base/error.hpp"
#include "gpu/driver_library.hpp"
#include "gpu/stream_gate.hpp"

namespace ferry {
namespace {

constexpr int not_ready = 600;
constexpr int would_join_a_capture = 906;
constexpr int relaxed_capture_mode = 2;
constexpr unsigned without_timing = 2;
constexpr uintptr_t last_implicit_stream = 2;

bool finished(const char* query, void* work) {
  const int result = call_driver(query, work);
  if (result != not_ready) require_success(query, result);
  return result != not_ready;
}

// Returns the device's primary context if it is active. Never creates one.
void* running_primary(int ordinal) {
  int device = 0;
  unsigned flags = 0;
  int active = 0;
  void* context = nullptr;
  require_driver("cuDeviceGet", &device, ordinal);
  require_driver("cuDevicePrimaryCtxGetState", device, &flags, &active);
  if (active == 0) return nullptr;
  require_driver("cuDevicePrimaryCtxRetain", &context, device);
  call_driver("cuDevicePrimaryCtxRelease_v2", device);
  return context;
}

void* context_of_stream(void* stream, const Location& buffer) {
  void* context = nullptr;
  if (reinterpret_cast<uintptr_t>(stream) > last_implicit_stream) {
    require_driver("cuStreamGetCtx", stream, &context);
  } else {
    call_driver("cuCtxGetCurrent", &context);
  }
  return context == nullptr && buffer.pinned ? running_primary(buffer.pinned_for) : context;
}

// 0 once the context has ended, or if the driver is older than CUDA 12.
unsigned long long life_of(void* context) {
  unsigned long long life = 0;
  call_driver("cuCtxGetId", context, &life);
  return life;
}

// Makes a context current for a scope, in which no call can invalidate a graph capture.
class InContext {
 public:
  explicit InContext(void* context) noexcept
      : pushed_(call_driver("cuCtxPushCurrent_v2", context) == 0) {
    call_driver("cuThreadExchangeStreamCaptureMode", &mode_);
  }
  ~InContext() {
    call_driver("cuThreadExchangeStreamCaptureMode", &mode_);
    void* popped = nullptr;
    if (pushed_) call_driver("cuCtxPopCurrent_v2", &popped);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  bool pushed_;
  int mode_ = relaxed_capture_mode;
};

}  // namespace

struct StreamGate::Marker {
  void* context;
  unsigned long long life;
  void* event = nullptr;
};

void StreamGate::DeleteMarker::operator()(Marker* marker) const {
  if (marker->event != nullptr && life_of(marker->context) == marker->life) {
    const InContext scope(marker->context);
    call_driver("cuEventDestroy_v2", marker->event);
  }
  delete marker;
}

void StreamGate::close_behind(Gpus& gpus, void* stream, const Location& buffer) {
  closed_ = false;
  if (buffer.on_device()) gpus[buffer.device];  // throws UNSUPPORTED
  void* const context = cuda_driver_loaded() ? context_of_stream(stream, buffer) : nullptr;
  if (context == nullptr) return;

  const InContext scope(context);
  int capturing = 0;
  const int result = call_driver("cuStreamIsCapturing", stream, &capturing);
  if (result == would_join_a_capture) refuse_legacy_stream_in_capture();
  require_success("cuStreamIsCapturing", result);
  if (capturing != 0) refuse_captured_stream();
  if (finished("cuStreamQuery", stream)) return;
  marker_.reset(new Marker{context, life_of(context)});
  require_driver("cuEventCreate", &marker_->event, without_timing);
  require_driver("cuEventRecord", marker_->event, stream);
  closed_ = true;
}

bool StreamGate::poll() {
  const InContext scope(marker_->context);
  if (!finished("cuEventQuery", marker_->event)) return false;
  marker_.reset();  // while its context is known to live
  closed_ = false;
  return true;
}

}  // namespace ferry
