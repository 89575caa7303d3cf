// Holds an operation back until the work queued before it on the caller's stream has run.
#pragma once

#include <memory>

#include "base/error.hpp"
#include "gpu/gpu.hpp"

namespace ferry {

// Reusable, and free of allocation once warm. Destroy it before the Gpus that it has used.
class StreamGate {
 public:
  // Closes the gate until the work now on `stream` has run. Call it on the posting thread.
  //
  // A null stream means the legacy stream of a device buffer's GPU. For a host buffer it means that
  // of the thread's current context, or else of the GPU that the buffer was pinned for. The gate
  // stays open if there is no such context, or if the stream is idle.
  void close_behind(Gpus& gpus, void* stream, const Location& buffer);
  // Never blocks. Any thread may ask.
  bool is_open() { return !closed_ || poll(); }

 private:
  struct Marker;
  struct DeleteMarker {
    void operator()(Marker* marker) const;
  };

  bool poll();
  [[noreturn]] static void refuse_legacy_stream_in_capture() {
    fail(FERRY_ERR_UNSUPPORTED, "the call would follow the legacy stream, which cannot be used ",
         "while a blocking stream is being captured: set a stream with ferry_comm_set_stream");
  }
  [[noreturn]] static void refuse_captured_stream() {
    fail(FERRY_ERR_UNSUPPORTED,
         "the stream is being captured, and Ferry cannot run in a CUDA graph");
  }

  std::unique_ptr<Marker, DeleteMarker> marker_;
  bool closed_ = false;
};

}  // namespace ferry
