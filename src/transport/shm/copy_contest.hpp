// Finds the fastest way to copy for one case, and keeps checking it.
//
// A trial pits the best way against a challenger that differs in one knob. They take turns in
// duels, which are short enough for both to meet the same machine. The challenger is dropped at its
// first loss. The more a trial has cost, the longer the pause before the next. All zeros at first.
#pragma once

#include "transport/shm/copy_case.hpp"

namespace ferry {

// What some transfers in one way took, in nanoseconds a byte.
struct CopyCost {
  float whole = 0;     // with the work between them, where a way's after-effects show
  float transfer = 0;  // while they were under way
  float padding = 0;   // the part of `whole` that stands for work too long to count
  float timing = 0;    // what it cost to measure
};

class CopyContest {
 public:
  struct Score {
    CopyWay best;
    uint16_t trials = 0;
    uint16_t changes = 0;
    uint16_t unused = 0;  // makes it one word
  };

  void open(CopyWay guess) { best_ = guess; }

  Score score() const { return {best_, trials_, changes_}; }
  bool is_in_trial() const { return in_trial_; }
  CopyWay current() const { return is_challengers_turn() ? challenger_ : best_; }
  // Until the next trial, in lengths of the last one.
  int pause() const { return pause_; }

  // `restrict` gives the way that the settings make of one. False if there is no challenger.
  template <typename Restrict>
  bool start_trial(const CopyCase& subject, Restrict restrict) {
    const CopyWay best = restrict(best_);
    for (int tries = 0; tries < challengers; ++tries) {
      const auto knob = static_cast<CopyWay::Knob>(next_ / 4);
      const int value = next_ % 4;
      next_ = static_cast<uint8_t>((next_ + 1) % challengers);
      has_tried_all_ |= next_ == 0;
      challenger_ = best_.with(knob, value);
      if (value >= CopyWay::values_of(knob) || !subject.is_worth_trying(best, knob, value) ||
          restrict(challenger_) == best) {
        continue;
      }
      in_trial_ = is_clear_win_ = true;
      turns_ = 0;
      return true;
    }
    pause_ = longest_pause;
    return false;
  }
  // Of the current way.
  void end_turn(const CopyCost& cost);
  // For a trial that does not get its measurements.
  void abandon_trial() { end_trial(longest_pause); }

 private:
  static constexpr int challengers = 4 * CopyWay::knobs.size();
  static constexpr int longest_pause = 2000;

  // The order changes from duel to duel, so that a drift favours neither.
  bool is_challengers_turn() const { return in_trial_ && (turns_ + 1) / 2 % 2 == 1; }
  void judge_duel();
  void end_trial(int pause);

  CopyWay best_;
  CopyWay challenger_;
  bool in_trial_ = false;
  bool is_clear_win_ = false;  // so far
  bool has_tried_all_ = false;
  uint8_t next_ = 0;  // challenger
  uint8_t turns_ = 0;
  uint16_t pause_ = 0;
  uint16_t trials_ = 0;
  uint16_t changes_ = 0;
  CopyCost of_best_;
  CopyCost of_challenger_;
};

}  // namespace ferry
