// Plans that move no data, only a call's signature, so that ranks can compare their calls first.
#pragma once

#include "collective/planner.hpp"

namespace ferry {

// For has_pair_counts: an empty message wherever the call will send a block.
void build_pair_comparison(const Call& call, Plan& plan);
// A barrier, which no rank leaves unless all signatures have met their equals.
void build_comparison(const Call& call, const Tuning& tuning, Plan& plan);

}  // namespace ferry
