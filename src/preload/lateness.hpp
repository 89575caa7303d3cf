// How much of a collective's time a rank spent waiting for a later one: whatever it took beyond the
// quickest rank, which is as a rule the last to arrive. That needs no common clock, and no barrier.
// The ranks compare their times for many calls at once, and never wait for that.
#pragma once

#include <ferry.h>

#include <vector>

#include "preload/report.hpp"

namespace ferry::preload {

// Of one communicator.
class Lateness {
 public:
  void add(ferry_comm comm, Tally& tally, int64_t time);
  // For the end of comm. Returns whether this has taken over destroying it.
  bool take_over(ferry_comm comm);
  // After the end of every communicator.
  static void finish_all();

  struct Calls {
    std::vector<Tally*> tallies;
    std::vector<int64_t> times;
  };

 private:
  void compare(ferry_comm comm, bool is_last);

  Calls calls_;
  bool has_calls_ = false;
};

}  // namespace ferry::preload
