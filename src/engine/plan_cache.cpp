#include "engine/plan_cache.hpp"

namespace ferry {

void PlanCache::measure_draft() {
  draft_.widest_round = 0;
  size_t width = 0;
  for (const Step& step : draft_.plan.steps()) {
    width = step.verb == Verb::end_round ? 0 : width + 1;
    draft_.widest_round = std::max(draft_.widest_round, width);
  }
}

const PlanCache::Entry& PlanCache::build(const Collective& collective, const Tuning& tuning,
                                         size_t pass) {
  const Call& call = collective.call;
  draft_.more_passes = build_plan(call, tuning, pass, draft_.plan);
  measure_draft();

  // A signature does not hold a v-form's blocks.
  const bool reusable = pass == 0 && !draft_.more_passes && call.in_blocks.empty() &&
                        call.out_blocks.empty() && !has_pair_counts(call.operation);
  if (!reusable) return draft_;
  draft_.filled = true;
  draft_.signature = collective.signature;
  draft_.in_place = call.in_place;
  latest_ = oldest_++ % entries_.size();
  return entries_[latest_] = draft_;
}

}  // namespace ferry
