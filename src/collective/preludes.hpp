// Short plans that run before a call's own plan. Their messages carry the call's signature.
#pragma once

#include "collective/planner.hpp"

namespace ferry {

// For has_pair_counts: an empty message wherever the call will send a block.
void build_pair_comparison(const Call& call, Plan& plan);
// A barrier that no rank leaves unless all ranks have the same signature.
void build_comparison(const Call& call, const Tuning& tuning, Plan& plan);
// For needs_vote: an all_reduce of one FERRY_BOOL.
void build_vote(const Call& call, const Tuning& tuning, Plan& plan);
// For needs_counts: an all_to_all of one count for each rank, through collectors.
Call count_exchange_for(const Call& call);
// Returns how many counts it leaves at the start of scratch, for the call's `collected_counts`.
size_t build_count_exchange(const Call& call, Plan& plan);

}  // namespace ferry
