#pragma once

#include <algorithm>
#include <stop_token>
#include <utility>

#include "base/awake_clock.hpp"

namespace ferry {

// When a call must give up. A stop request, as from a std::jthread, makes that moment now.
// Time that the process spends suspended does not count.
class Deadline {
 public:
  // AwakeClock must be read this often, since it treats a long gap as a suspension.
  static constexpr Duration longest_slice = 100ms;

  explicit Deadline(Duration length, std::stop_token stop = {})
      : length_(length), end_(AwakeClock::now() + length), stop_(std::move(stop)) {}

  Duration length() const { return length_; }
  Instant end() const { return end_; }
  const std::stop_token& stop() const { return stop_; }

  Duration left() const {
    return stop_.stop_requested() ? 0s : std::max<Duration>(end_ - AwakeClock::now(), 0s);
  }
  bool passed() const { return left() == 0s; }
  // The longest that a wait may block before it looks at the deadline again.
  Duration slice() const { return length_ < forever ? std::min(left(), longest_slice) : left(); }

  // Gives `attempt` slices of time until it returns true, and at least one. False at the deadline.
  template <typename Attempt>
  bool in_slices(Attempt attempt) const {
    do {
      if (attempt(slice())) return true;
    } while (!passed());
    return false;
  }

  template <typename Condition, typename Lock, typename Ready>
  bool await(Condition& changed, Lock& hold, Ready ready) const {
    return in_slices([&](Duration most) { return changed.wait_for(hold, stop_, most, ready); });
  }

  // At least a second from now, so that a call which need not wait succeeds with a timeout of 0.
  Deadline with_grace() const {
    Deadline later = *this;
    later.end_ = std::max(end_, AwakeClock::now() + 1s);
    return later;
  }

  // Returns early when the deadline passes.
  void sleep(Duration duration) const;

 private:
  Duration length_;
  Instant end_;
  std::stop_token stop_;
};

// Pauses between tries, each twice as long as the last.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : next_(first), longest_(longest) {}

  // False, at once, if the deadline has passed.
  bool pause(const Deadline& deadline);

 private:
  void count_slow_try();

  Duration next_;
  Duration longest_;
  Instant tried_at_ = Clock::now();
  Instant tried_at_awake_ = AwakeClock::now();
  bool was_slow_ = false;
  Duration uncounted_{};
};

}  // namespace ferry
