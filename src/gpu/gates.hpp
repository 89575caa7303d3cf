// What an operation must wait for: the start of a GPU, the earlier work of streams, and the loading
// of kernels.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "gpu/stream_gate.hpp"

namespace ferry {

class Gates {
 public:
  void clear() {
    starting_.clear();
    devices_.clear();
    loading_.clear();
  }

  // The legacy stream matters only to memory that it can reach, and there is one on each device.
  void cover(Gpus& gpus, void* stream, const Location& buffer) {
    // A context that has yet to start has no legacy stream.
    if (buffer.on_device() && !has_started(gpus, buffer.device, false) && stream == nullptr) return;
    const bool needed = stream != nullptr
                            ? devices_.empty()
                            : buffer.streams_reach_it() &&
                                  std::count(devices_.begin(), devices_.end(), buffer.device) == 0;
    if (!needed) return;
    if (gates_.size() == devices_.size()) gates_.push_back(std::make_unique<StreamGate>());
    gates_[devices_.size()]->close_behind(gpus, stream, buffer);
    devices_.push_back(buffer.device);
  }

  // For an operation that launches kernels on that memory, which must not load them under the lock.
  void cover_kernels(Gpus& gpus, const Location& buffer) {
    if (!buffer.on_device() || !has_started(gpus, buffer.device, true)) return;
    Gpu& gpu = gpus[buffer.device];
    if (!gpu.load_kernels()) loading_.push_back(&gpu);
  }

  bool are_open() {
    if (!starting_.empty() && !finish_starting()) return false;
    for (; !loading_.empty(); loading_.pop_back()) {
      if (!loading_.back()->load_kernels()) return false;
    }
    for (size_t i = 0; i < devices_.size(); ++i) {
      if (!gates_[i]->is_open()) return false;
    }
    return true;
  }

 private:
  struct Start {
    Gpus* gpus;
    int device;
    bool needs_kernels;
  };

  bool has_started(Gpus& gpus, int device, bool needs_kernels) {
    if (gpus.prepare(device)) return true;
    starting_.push_back({&gpus, device, needs_kernels});
    return false;
  }

  [[gnu::noinline]] bool finish_starting() {
    for (; !starting_.empty(); starting_.pop_back()) {
      const Start& start = starting_.back();
      if (!start.gpus->is_prepared(start.device)) return false;
      if (start.needs_kernels) loading_.push_back(&(*start.gpus)[start.device]);
    }
    return true;
  }

  std::vector<Start> starting_;
  std::vector<Gpu*> loading_;
  std::vector<int> devices_;
  std::vector<std::unique_ptr<StreamGate>> gates_;
};

}  // namespace ferry
