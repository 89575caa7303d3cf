#include "transport/shm/copy_contest.hpp"

#include <algorithm>

namespace ferry {
namespace {

constexpr float least_gain = 0.03F;
constexpr float clear_gain = 0.15F;
constexpr int duels_to_win = 4;
constexpr int clear_duels_to_win = 2;
// A way whose transfers take this much longer has won only by the luck of the work between them.
constexpr float most_slowdown = 1.5F;

// The share of a case's time that its trials may waste, at first and once all have had a turn.
constexpr float first_waste = 0.03F;
constexpr float later_waste = 0.005F;
constexpr int shortest_later_pause = 16;

}  // namespace

void CopyContest::end_turn(const CopyCost& cost) {
  (is_challengers_turn() ? of_challenger_ : of_best_) = cost;
  if (++turns_ % 2 == 0) judge_duel();
}

void CopyContest::judge_duel() {
  const float at_stake = of_best_.whole - of_best_.padding;
  const float gain = (of_best_.whole - of_challenger_.whole) / at_stake;
  if (gain > least_gain && of_challenger_.transfer < most_slowdown * of_best_.transfer) {
    is_clear_win_ &= gain > clear_gain && of_challenger_.transfer < of_best_.transfer;
    if (turns_ / 2 < (is_clear_win_ ? clear_duels_to_win : duels_to_win)) return;
    best_ = challenger_;
    ++changes_;
    return end_trial(0);
  }
  const float wasted = std::max(-gain, 0.F) / 2 + of_best_.timing / at_stake;
  const float pause = wasted / (has_tried_all_ ? later_waste : first_waste);
  end_trial(std::max(pause < longest_pause ? static_cast<int>(pause) : longest_pause,
                     has_tried_all_ ? shortest_later_pause : 0));
}

void CopyContest::end_trial(int pause) {
  in_trial_ = false;
  pause_ = static_cast<uint16_t>(pause);
  if (trials_ < UINT16_MAX) ++trials_;
}

}  // namespace ferry
