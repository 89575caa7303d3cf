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
                        call.out_blocks.empty() && !has_pair_counts(call.operation) &&
                        !needs_vote(call, tuning);
  if (!reusable) return draft_;
  Entry& entry = entries_[oldest_++ % entries_.size()];
  entry.filled = false;  // should the copy throw
  entry.plan = draft_.plan;
  entry.widest_round = draft_.widest_round;
  entry.signature = collective.signature;
  entry.in_place = call.in_place;
  entry.on_device = call.on_device;
  entry.sprints.reset();
  entry.filled = true;
  return use(entry);
}

PlanCache::Entry* PlanCache::search(const Collective& collective) {
  for (Entry& entry : entries_) {
    if (entry.serves(collective)) return &use(entry);
  }
  return nullptr;
}

}  // namespace ferry
