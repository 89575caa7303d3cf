#include "transport/shm/nearness.hpp"

#include <algorithm>
#include <array>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace ferry {

#if defined(__x86_64__)
namespace {

// A line that was written longer ago may have left every cache.
constexpr Duration longest_pause = 2ms;

struct Fetch {
  uint64_t value;
  Instant start;
  Duration time;
};

Fetch fetch(const std::atomic<uint64_t>& word) {
  const Instant start = Clock::now();
  _mm_lfence();
  const uint64_t value = word.load(std::memory_order_relaxed);
  _mm_lfence();
  return {value, start, Clock::now() - start};
}

// The threshold is four fifths of the way from the latency of this core's cache to that of memory.
Duration measure_slowest_quick_fetch() {
  alignas(128) static std::atomic<uint64_t> word;
  const auto undisturbed_time = [](bool flushed) {
    std::array<Duration, 64> times{};
    for (Duration& time : times) {
      if (flushed) _mm_clflush(&word);
      _mm_mfence();
      time = fetch(word).time;
    }
    std::ranges::sort(times);
    return times[times.size() / 4];
  };
  const Duration cached = undisturbed_time(false);
  return cached + (undisturbed_time(true) - cached) * 4 / 5;
}

}  // namespace

void Nearness::probe(const std::atomic<uint64_t>& word, uint64_t last_seen) {
  static const Duration slowest_quick_fetch = measure_slowest_quick_fetch();
  const Fetch fetched = fetch(word);
  const Duration pause = fetched.start - std::exchange(last_probe_, fetched.start);
  if (fetched.value != last_seen && pause < longest_pause) {
    record(fetched.time <= slowest_quick_fetch);
  }
}
#else
// Only hwloc tells these processors' caches apart.
void Nearness::probe(const std::atomic<uint64_t>& /*word*/, uint64_t /*last_seen*/) {}
#endif

}  // namespace ferry
