#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace ferry::store {

// Waking a thread takes longer than a nearby peer takes to answer, so it pays to spin first. Where
// the peer is far, or needs this core, spinning fails, and is then tried ever more seldom.
class Spinner {
 public:
  // Whether `ready` came true, in which case the caller need not sleep.
  template <typename Ready>
  bool spin(Ready ready) {
    if (to_skip_ > 0) {
      --to_skip_;
      return false;
    }
    if (ready()) return true;  // no spinning was needed, so the penalty stays
    const Instant end = Clock::now() + longest;
    do {
      if (ready()) {
        penalty_ -= (penalty_ + 7) / 8;
        return true;
      }
    } while (Clock::now() < end);
    to_skip_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, most_skipped);
    return false;
  }

 private:
  static constexpr Duration longest = 50us;
  static constexpr int most_skipped = 1023;

  int penalty_ = 0;
  int to_skip_ = 0;
};

}  // namespace ferry::store
