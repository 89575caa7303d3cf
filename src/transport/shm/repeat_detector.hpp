// Guesses whether bytes are being sent again unchanged, as weights and lookup tables are. A wrong
// guess costs only time.
#pragma once

#include <array>

#include "base/bytes.hpp"
#include "base/types.hpp"

namespace ferry {

class RepeatDetector {
 public:
  static constexpr size_t places = 256;

  // The payload's index in the table, below `places`. Successive pieces of a buffer get different
  // ones.
  static size_t place_of(Bytes payload) {
    constexpr size_t piece = 32 * KiB;
    const auto address = reinterpret_cast<uintptr_t>(payload.data());
    return (address / piece + address % piece / 64 * 37) % places;
  }

  // Needs at least eight bytes.
  bool is_repeat(Bytes payload) {
    const size_t last_word = payload.size() - sizeof(uint64_t);
    uint64_t fingerprint = reinterpret_cast<uintptr_t>(payload.data()) + payload.size();
    for (const size_t at : {size_t{0}, last_word / 2, last_word}) {
      fingerprint = fingerprint * 0x9e3779b97f4a7c15 + read_as<uint64_t>(payload.subspan(at));
    }
    Sighting& last = sightings_[place_of(payload)];
    if (last.fingerprint != fingerprint) last = {fingerprint, 2};
    if (last.doubts == 0) return true;
    --last.doubts;
    return false;
  }

  // Records a wrong guess: the payload changed in bytes that are not sampled, and probably will
  // again.
  void refute(Bytes payload) { sightings_[place_of(payload)].doubts = 64; }

 private:
  struct Sighting {
    uint64_t fingerprint = 0;
    uint32_t doubts = 0;  // how many more matches it needs to count as a repeat
  };

  std::array<Sighting, places> sightings_{};
};

}  // namespace ferry
