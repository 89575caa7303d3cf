// Plain or streaming stores into a slot, for one reader?
//
// Streaming stores are twice as fast between cores that share no cache, and twice as slow between
// those that do. A virtual machine hides which is so, and moves its cores. So now and then a piece
// is timed, from the start of its writing to the end of its reading without the wait between, with
// each kind of store in turn.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/types.hpp"

namespace ferry {

class StoreChooser {
 public:
  struct Decision {
    bool streaming = false;
    bool timed = false;
  };

  Decision decide(size_t bytes) {
    if (bytes < smallest_streamed) return {};
    Contest& contest = contests_[size_class(bytes)];
    if (--contest.until_trial > 0) return {contest.streaming_wins, false};
    // Irregular, so that neither kind always meets the same part of a repeated message.
    jitter_ = jitter_ * 1664525 + 1013904223;
    contest.until_trial = 12 + static_cast<int>(jitter_ >> 28);
    contest.streaming_is_next = !contest.streaming_is_next;
    return {contest.streaming_is_next, true};
  }

  void record(size_t bytes, bool streaming, uint64_t nanoseconds) {
    Contest& contest = contests_[size_class(bytes)];
    Costs& costs = contest.costs[streaming];
    costs = {static_cast<float>(nanoseconds) / static_cast<float>(bytes), costs[0], costs[1]};
    const float streamed = median(contest.costs[1]);
    contest.streaming_wins = streamed > 0 && streamed < median(contest.costs[0]);
  }

 private:
  // Below this, the fence after streaming stores costs more than they save.
  static constexpr size_t smallest_streamed = 2 * KiB;

  // The latest few, in nanoseconds a byte. Their median shrugs off an interrupt.
  using Costs = std::array<float, 3>;

  struct Contest {
    std::array<Costs, 2> costs{};  // plain, streaming
    int until_trial = 0;
    bool streaming_is_next = false;
    bool streaming_wins = false;
  };

  static size_t size_class(size_t bytes) { return bytes < 4 * KiB ? 0 : bytes < 16 * KiB ? 1 : 2; }
  static float median(const Costs& costs) {
    return std::clamp(costs[2], std::min(costs[0], costs[1]), std::max(costs[0], costs[1]));
  }

  std::array<Contest, 3> contests_{};
  uint32_t jitter_ = 1;
};

}  // namespace ferry
