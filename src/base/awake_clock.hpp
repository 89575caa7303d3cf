// A clock for deadlines, which stands still while the process is suspended.
#pragma once

#include "base/clock.hpp"

namespace ferry {

// A long gap between two readings, by any threads, is taken to be a suspension. A wait that uses
// this clock must therefore read it about every 100 ms. Its instants cannot be compared with
// Clock's.
struct AwakeClock {
  static Instant now();
  // The total time that has been left out so far.
  static Duration skipped();
};

}  // namespace ferry
