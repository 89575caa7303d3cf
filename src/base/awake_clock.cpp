#include "base/awake_clock.hpp"

#include <atomic>

namespace ferry {
namespace {

constexpr Duration longest_gap = 300ms;
// So that it still advances on a machine that is slow to run this process.
constexpr Duration counted_of_a_gap = 100ms;

// Spares threads that read it often a write to shared memory.
constexpr Duration reading_grain = 10ms;

// Not a mutex, which the child of a fork could find locked for good.
std::atomic<Instant> latest_reading{};
std::atomic<Duration> time_skipped{};

}  // namespace

Instant AwakeClock::now() {
  for (;;) {
    // In this order, so that a reading never has a gap taken off that it does not contain.
    Duration skipped = time_skipped;
    const Instant reading = Clock::now() - skipped;
    Instant latest = latest_reading;
    const Duration gap = reading - latest;
    if (gap > longest_gap && latest != Instant()) {
      // Of the threads that wake together, one succeeds.
      time_skipped.compare_exchange_strong(skipped, skipped + gap - counted_of_a_gap);
      continue;
    }
    if (gap > reading_grain) latest_reading.compare_exchange_strong(latest, reading);
    return reading;
  }
}

Duration AwakeClock::skipped() { return time_skipped; }

}  // namespace ferry
