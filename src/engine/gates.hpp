// What an operation must wait for: the earlier work of streams, and the loading of kernels.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "memory/stream_gate.hpp"

namespace ferry {

class Gates {
 public:
  void clear() {
    devices_.clear();
    loading_.clear();
  }

  // The legacy stream matters only to memory that it can reach, and there is one on each device.
  void cover(Gpus& gpus, void* stream, const Location& buffer) {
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
    if (!buffer.on_device()) return;
    Gpu& gpu = gpus[buffer.device];
    if (!gpu.load_kernels()) loading_.push_back(&gpu);
  }

  bool are_open() {
    for (; !loading_.empty(); loading_.pop_back()) {
      if (!loading_.back()->load_kernels()) return false;
    }
    for (size_t i = 0; i < devices_.size(); ++i) {
      if (!gates_[i]->is_open()) return false;
    }
    return true;
  }

 private:
  std::vector<Gpu*> loading_;
  std::vector<int> devices_;
  std::vector<std::unique_ptr<StreamGate>> gates_;
};

}  // namespace ferry
