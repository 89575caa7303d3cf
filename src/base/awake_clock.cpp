#include "base/awake_clock.hpp"

#include <atomic>

namespace ferry {
namespace {

constexpr Duration longest_gap = 300ms;
// This much of every gap counts, so that the clock still advances on an overloaded machine.
constexpr Duration counted_of_a_gap = 100ms;

// Readings closer together than this are not recorded, which saves writes to a shared cache line.
constexpr Duration reading_grain = 10ms;

// These are atomics because the child of a fork could find a mutex locked for ever.
std::atomic<Instant> latest_reading{};
std::atomic<Duration> time_skipped{};

}  // namespace

Instant AwakeClock::now() {
  for (;;) {
    // The order of these loads ensures that only gaps before a reading are subtracted from it.
    Duration skipped = time_skipped;
    const Instant reading = Clock::now() - skipped;
    Instant latest = latest_reading;
    const Duration gap = reading - latest;
    if (gap > longest_gap && latest != Instant()) {
      // If several threads see the same gap, only one of them records it.
      time_skipped.compare_exchange_strong(skipped, skipped + gap - counted_of_a_gap);
      continue;
    }
    if (gap > reading_grain) latest_reading.compare_exchange_strong(latest, reading);
    return reading;
  }
}

Duration AwakeClock::skipped() { return time_skipped; }

}  // namespace ferry
