// The mean times in a reducer's statistics.
#pragma once

#include <ferry/reducer.h>

#include <algorithm>
#include <cstdint>

#include "base/clock.hpp"

namespace ferry::training {

class StepTimer {
 public:
  void begun() { begun_ = Clock::now(); }
  void first_bucket_started() { started_ = Clock::now(); }
  void all_marked() { marked_ = Clock::now(); }
  void finished() {
    if (steps_++ > 0) forward_ += begun_ - finished_;
    finished_ = Clock::now();
    backward_ += marked_ - begun_;
    communication_ += finished_ - started_;
    overlap_ += std::max(marked_ - started_, Duration::zero());
  }

  uint64_t steps() const { return steps_; }
  void report(ferry_reducer_statistics& statistics) const {
    const auto mean = [](Duration total, uint64_t n) {
      return n > 0 ? to_seconds(total) / static_cast<double>(n) : 0;
    };
    statistics.steps = steps_;
    statistics.forward_seconds = mean(forward_, steps_ > 0 ? steps_ - 1 : 0);
    statistics.backward_seconds = mean(backward_, steps_);
    statistics.communication_seconds = mean(communication_, steps_);
    statistics.overlap_seconds = mean(overlap_, steps_);
  }

 private:
  uint64_t steps_ = 0;
  Instant begun_, started_, marked_, finished_;
  Duration forward_{}, backward_{}, communication_{}, overlap_{};
};

}  // namespace ferry::training
