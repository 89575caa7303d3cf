// Guesses whether a buffer is being sent again unchanged, as weights and lookup tables are. Its
// receiver then still has it in its cache, if it read it directly. A wrong guess costs only time.
#pragma once

#include <array>

#include "base/bytes.hpp"

namespace ferry {

class RepeatDetector {
 public:
  // Needs at least eight bytes.
  bool is_repeat(Bytes payload) {
    constexpr size_t samples = 4;
    const uint64_t place = mix(reinterpret_cast<uint64_t>(payload.data()), payload.size());
    uint64_t content = 0;
    for (size_t i = 0; i <= samples; ++i) {
      const size_t at = (payload.size() - sizeof(uint64_t)) / samples * i;
      content = mix(content, read_as<uint64_t>(payload.subspan(at)));
    }
    Sighting& last = sightings_[place % sightings_.size()];
    last = {place, content, last.place == place && last.content == content ? last.repeats + 1 : 0};
    return last.repeats >= 2;
  }

 private:
  struct Sighting {
    uint64_t place = 0;
    uint64_t content = 0;
    uint64_t repeats = 0;
  };

  std::array<Sighting, 16> sightings_{};
};

}  // namespace ferry
