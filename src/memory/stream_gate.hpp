// Holds an operation back until the work queued before it on the caller's stream has run.
#pragma once

#include <memory>

#include "memory/gpu.hpp"

namespace ferry {

// Reusable, and free of allocation once warm. Destroy it before the Gpus that it has used.
class StreamGate {
 public:
  // Call on the posting thread. A null stream is the legacy stream of `device`, or of the
  // thread's current context where `device` is Location::host; with no such context the gate
  // stays open. An idle stream leaves it open too.
  void close_behind(Gpus& gpus, void* stream, int device);
  // Never blocks. Any thread may ask.
  bool is_open() { return !closed_ || poll(); }

 private:
  struct Marker;
  struct DeleteMarker {
    void operator()(Marker* marker) const;
  };

  bool poll();

  std::unique_ptr<Marker, DeleteMarker> marker_;
  bool closed_ = false;
};

}  // namespace ferry
