// Random draws that depend on a seed alone, so that ranks can make the same ones.
#pragma once

#include <algorithm>

#include "../ranks/support/data.hpp"

namespace ranks {

class Dice {
 public:
  explicit Dice(uint64_t seed) : seed_(seed) {}

  uint64_t next() { return mix(seed_, ++draws_); }

  template <typename Integer>
  Integer below(Integer limit) {
    return static_cast<Integer>(next() % static_cast<uint64_t>(limit));
  }

  bool one_in(int n) { return below(n) == 0; }

  // Mostly small. Half of the counts lie at or beside a size where Ferry may change its method.
  size_t count(size_t element_bytes, size_t largest_bytes) {
    constexpr size_t room_in_a_cell = 528;
    const size_t power = size_t{1} << below(one_in(24) ? 23 : 12);
    const size_t limit = std::min(one_in(12) ? room_in_a_cell : power, largest_bytes);
    const size_t elements = limit / element_bytes;
    return one_in(2) ? below(elements + 2) : std::max<size_t>(elements, 1) - 1 + below(3U);
  }

 private:
  uint64_t seed_;
  uint64_t draws_ = 0;
};

}  // namespace ranks
