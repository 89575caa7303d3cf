#include "gpu/stream_gate.hpp"

#include "base/error.hpp"
#include "gpu/cuda/gpu_state.hpp"

namespace ferry {
namespace {

using cuda::driver;

// These handles name a stream of whichever context is current.
bool is_implicit(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

// Null if the stream is implicit and no context can have queued work on it.
CUcontext context_of(Gpus& gpus, CUstream stream, const Location& buffer) {
  CUcontext context = nullptr;
  if (!is_implicit(stream)) {
    driver().stream_context(stream, &context);
  } else if (buffer.on_device()) {
    if (gpus.prepare(buffer.device)) context = gpus[buffer.device].state().context().handle;
  } else if (!cuda::driver_usable() ||
             driver().current_context.unchecked(&context) != CUDA_SUCCESS) {
    return nullptr;
  } else if (context == nullptr && buffer.pinned && primary_context_runs(buffer.pinned_for)) {
    context = gpus[buffer.pinned_for].state().context().handle;
  }
  return context;
}

// Opening the Gpu also keeps its primary context alive.
bool is_primary(Gpus& gpus, CUcontext current) {
  CUdevice device = 0;
  driver().current_device(&device);
  return gpus[device].state().context().handle == current;
}

}  // namespace

struct StreamGate::Marker {
  cuda::Context context;
  cuda::Event event;  // must be of the stream's context
  bool lasting;       // the application may destroy any context but a primary one
};

void StreamGate::DeleteMarker::operator()(Marker* marker) const { delete marker; }

void StreamGate::close_behind(Gpus& gpus, void* stream_handle, const Location& buffer) {
  closed_ = false;
  if (!cuda_driver_loaded()) return;
  auto* const stream = static_cast<CUstream>(stream_handle);
  CUcontext context = context_of(gpus, stream, buffer);
  if (context == nullptr) return;

  const cuda::Current current(context);
  // A query would invalidate the application's capture.
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = driver().stream_capturing.unchecked(stream, &status);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) refuse_legacy_stream_in_capture();
  if (result != CUDA_SUCCESS) cuda::fail_call(driver().stream_capturing.name, result);
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) refuse_captured_stream();
  if (driver().query_stream.finished(stream)) return;
  if (const auto life = cuda::Context::of(context); !marker_ || marker_->context != life) {
    marker_.reset(new Marker{life, cuda::make_event(life), is_primary(gpus, context)});
  }
  driver().record_event(marker_->event.get(), stream);
  closed_ = true;
}

bool StreamGate::poll() {
  if (!cuda::has_happened(marker_->event)) return false;
  closed_ = false;
  if (!marker_->lasting) marker_.reset();
  return true;
}

}  // namespace ferry
