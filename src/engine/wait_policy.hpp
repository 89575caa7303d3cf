// How a thread with nothing to do should wait: it spins, then offers its core to others, then
// sleeps. This reads no clock and makes no system call.
//
// Between ranks on one core, a yield is several times cheaper than a sleep and its wake-up. But
// another program that only computes keeps the core for a whole time slice after a yield, whereas a
// sleeper gets it back when it is woken. So yields are timed, and banned for a while if they are
// slow.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"

namespace ferry {

class WaitPolicy {
 public:
  enum class Rest { spin, yield, sleep };

  explicit WaitPolicy(double ranks_per_core)
      : load_(static_cast<int>(std::ceil(ranks_per_core * full_load))) {}

  // Spinning would then only keep the awaited rank waiting.
  bool crowded() const { return load_ > full_load; }

  // The time in which each rank that shares this core gets that much of it.
  Duration stretched(Duration time) const { return time * std::max(load_ / full_load, 1); }

  // For a wait in which nothing has moved for `quiet_for`.
  Rest rest(Instant now, Duration quiet_for) const;
  static Duration sleep_length(Duration quiet_for);

  void yielded(Instant start, Instant end);
  void slept(Instant end) { last_rest_ = end; }

 private:
  // What the yields since `start` have shown.
  struct Trial {
    Instant start;
    int slow_yields = 0;
    Duration away{};    // in those
    Duration worked{};  // between rests
  };

  void judge(Instant now);

  // Ranks per core, in integers so that a wait leaves its thread's floating-point flags alone.
  static constexpr int full_load = 64;
  int load_;
  Trial trial_;
  Instant last_rest_;
  Duration ban_{};  // of yielding
  Instant banned_until_;
};

inline constexpr Duration shortest_sleep = 100us;

// For work that raises no alarm, such as a GPU's: a small part of the sleep otherwise due.
inline Duration nap_within(Duration sleep) {
  return std::clamp(sleep / 16, std::min(sleep, shortest_sleep), sleep);
}

}  // namespace ferry
