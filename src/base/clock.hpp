#pragma once

#include <chrono>

namespace ferry {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = Clock::duration;
using namespace std::chrono_literals;

// Longer than any job, yet safe to add to an Instant.
inline constexpr Duration forever = std::chrono::hours(24 * 365 * 100);

inline Duration from_seconds(double seconds) {
  const std::chrono::duration<double> exact(seconds);
  return exact < forever ? std::chrono::duration_cast<Duration>(exact) : forever;
}

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// Tells the processor that this thread is spinning.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace ferry
