#include "base/awake_clock.hpp"

#include <atomic>

namespace ferry {
namespace {

constexpr Duration longest_gap = 300ms;
// So that it still advances on a machine that is slow to run this process.
constexpr Duration counted_of_a_gap = 100ms;

// Not a mutex, which the child of a fork could find locked for good.
std::atomic<Instant> last_real{};
std::atomic<Duration::rep> skipped_ticks{0};

}  // namespace

Instant AwakeClock::at(Instant real) {
  Instant before = last_real.load();
  // The gap is added before the reading is published, so that no thread sees the time jump forward.
  while (real > before) {
    const Duration gap = before == Instant() ? 0s : real - before;
    const Duration::rep skip = gap > longest_gap ? (gap - counted_of_a_gap).count() : 0;
    if (skip != 0) skipped_ticks += skip;
    if (last_real.compare_exchange_strong(before, real)) break;
    if (skip != 0) skipped_ticks -= skip;
  }
  return real - skipped();
}

Duration AwakeClock::skipped() { return Duration(skipped_ticks.load()); }

}  // namespace ferry
