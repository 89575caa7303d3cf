#pragma once

#include <algorithm>
#include <stop_token>
#include <utility>

#include "base/clock.hpp"

namespace ferry {

// When a call must give up. A stop request, as from a std::jthread, makes that moment now.
class Deadline {
 public:
  explicit Deadline(Duration length, std::stop_token stop = {})
      : length_(length), end_(Clock::now() + length), stop_(std::move(stop)) {}

  Duration length() const { return length_; }
  Instant end() const { return end_; }
  const std::stop_token& stop() const { return stop_; }

  Duration left() const {
    return stop_.stop_requested() ? 0s : std::max<Duration>(end_ - Clock::now(), 0s);
  }
  bool passed() const { return left() == 0s; }

  // For the work that a call does when nothing holds it up, which even a deadline of 0 allows.
  Deadline with_grace() const {
    Deadline later = *this;
    later.end_ = std::max(end_, Clock::now() + 1s);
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
  bool pause(const Deadline& deadline) {
    if (deadline.passed()) return false;
    deadline.sleep(std::exchange(next_, std::min(2 * next_, longest_)));
    return true;
  }

 private:
  Duration next_;
  Duration longest_;
};

}  // namespace ferry
