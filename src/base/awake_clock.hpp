// A clock for deadlines, which stands still while the process is suspended.
#pragma once

#include "base/clock.hpp"

namespace ferry {

// It takes a long gap between two readings, by any threads, for a suspension. So a wait that relies
// on it must read it every 100 ms or so. Its instants do not compare with Clock's.
struct AwakeClock {
  static Instant now();
  // In all the gaps so far.
  static Duration skipped();
};

}  // namespace ferry
