// Records a rank's step, in such a way that another thread can stop it from going further unseen.
//
// The stepping thread stores its step and then loads `open_`; the closing thread stores `open_` and
// then loads the step. With a full fence between each pair, one of them sees the other's store: so
// a step that got through is at most the one that `close` gives. membarrier(2) lets the closing
// thread pay for both fences.
#pragma once

#include <atomic>
#include <cstdint>

namespace ferry {

class alignas(64) StepGate {
 public:
  static constexpr int64_t no_step = INT64_MIN;

  // If this returns false, the caller must ask again under the lock that protects `close`.
  bool lets_through(int64_t step) {
    if (step < last_step()) [[unlikely]]
      return false;
    step_.store(step, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return open_.load(std::memory_order_relaxed);
  }
  int64_t last_step() const { return step_.load(std::memory_order_relaxed); }

  // Forgets the steps so far. Stays closed where the kernel has no membarrier.
  void open();
  // Returns an upper bound on the steps that were let through.
  int64_t close();
  // For when no step will be asked for. Safe in a fork's child.
  void shut() { open_ = false; }

 private:
  std::atomic<int64_t> step_ = no_step;
  std::atomic<bool> open_ = false;
};

// Static, like the signal handlers, so that a step needs no lock to find it.
extern constinit StepGate step_gate;

}  // namespace ferry
