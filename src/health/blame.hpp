// Says whose fault a timeout is, from what the members answered in a roll call.
#pragma once

#include "health/stall.hpp"

namespace ferry {

// What a rank is doing, as the rest of a sentence that begins with its name.
struct Activity {
  std::string text;
  int awaited_world_rank = -1;
};

struct RollEntry {
  uint64_t calls_posted = 0;
  Activity activity;  // without text until the member answers
};
using Roll = std::vector<RollEntry>;  // by rank

// rank 2 has not arrived; rank 2 is outside Ferry, after all_reduce #6 on "world"
std::string blame(const Context& context, const Stall& stall, const Roll& roll);

}  // namespace ferry
