// Whether a neighbour's core shares a cache with this one, judged by how long it takes to fetch a
// line that the neighbour has written.
//
// Between cores that share none, that is as slow as memory, and taking the line back to write it
// again is slower still: streaming stores are then twice as fast, and otherwise twice as slow. A
// virtual machine hides its caches from hwloc, and moves its cores, so this goes on measuring.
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
  // Most of the last seven decide: a prefetch can make a fetch quick, and an interrupt slow.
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
