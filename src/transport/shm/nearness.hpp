// Estimates whether a neighbour's core shares a cache with this one, by timing the fetch of a cache
// line that the neighbour has written.
//
// Without a shared cache that fetch is as slow as memory, and other ways to copy are best. Ranks
// may be unbound, and a virtual machine hides its caches from hwloc and moves its cores, so the
// measurement never stops.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "base/clock.hpp"

namespace ferry {

class Nearness {
 public:
  bool is_far() const { return far_; }

  // Loads a word that only the neighbour writes, and that held `last_seen` at the previous load.
  void probe(const std::atomic<uint64_t>& word, uint64_t last_seen);
  // The majority of the last seven fetches decides, because a prefetch or an interrupt can distort
  // one.
  void record(bool quick) {
    quick_fetches_ = quick_fetches_ << 1 | (quick ? 1U : 0U);
    far_ = std::popcount(quick_fetches_ & 0b1111111U) < 4;
  }

 private:
  unsigned quick_fetches_ = ~0U;  // a bit for each, the latest lowest
  bool far_ = false;
  Instant last_probe_;
};

}  // namespace ferry
