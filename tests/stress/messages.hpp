// Random point-to-point traffic. Every member of the communicator must pass the same arguments.
#pragma once

#include "ledger.hpp"

namespace ranks {

struct Traffic {
  ferry_comm comm;
  uint64_t seed;
  size_t largest_bytes;
  int first_tag;  // no other traffic that may be under way has this tag or the next
                  // tags_per_traffic
};

inline constexpr int tags_per_traffic = 8;

// Messages between random pairs: plain, probed or in batches with layouts; with wildcards, room to
// spare or too little.
void start_messages(Ledger& ledger, const Traffic& traffic);

// Every member sends to one, whose receives take them in whatever order they come.
void start_race(Ledger& ledger, const Traffic& traffic);

}  // namespace ranks
