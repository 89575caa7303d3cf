#include "engine/plan_cache.hpp"

namespace ferry {

const PlannedPass& PlanCache::measured_draft(bool more_follow) {
  draft_.more_follow = more_follow;
  draft_.widest_round = 0;
  size_t width = 0;
  for (const Step& step : draft_.plan.steps()) {
    width = step.verb == Verb::end_round ? 0 : width + 1;
    draft_.widest_round = std::max(draft_.widest_round, width);
  }
  return draft_;
}

const PlannedPass& PlanCache::build(const Call& call, const Signature& signature,
                                    const Tuning& tuning, size_t pass) {
  measured_draft(build_plan(call, tuning, pass, draft_.plan));
  // A signature does not hold a v-form's blocks.
  const bool reusable = pass == 0 && !draft_.more_follow && call.in_blocks.empty() &&
                        call.out_blocks.empty() && !has_pair_counts(call.operation) &&
                        !needs_vote(call, tuning);
  if (!reusable) return draft_;
  Set& set = set_for(signature);
  Entry& entry = set.entries[set.oldest++ % set.entries.size()];
  entry.filled = entry.examined = entry.is_short = false;  // in case the copy throws
  entry.plan = draft_.plan;
  entry.widest_round = draft_.widest_round;
  entry.signature = signature;
  entry.in_place = call.in_place;
  entry.on_device = call.on_device;
  entry.filled = true;
  return use(entry);
}

const PlannedPass* PlanCache::search(const Collective& collective) {
  for (Entry& entry : set_for(collective.signature).entries) {
    if (!entry.fits(collective)) continue;
    if (!std::exchange(entry.examined, true)) entry.is_short = bind_short_steps(entry);
    return &use(entry);
  }
  return nullptr;
}

// Returns whether the plan is short.
bool PlanCache::bind_short_steps(Entry& entry) {
  if (entry.on_device) return false;
  Plan& plan = entry.plan;
  plan.put_sends_first_and_receives_last();
  entry.short_steps.clear();
  for (const Step& step : plan.steps()) {
    const bool sends = is_send(step.verb);
    const size_t bytes = plan.bytes(step.message().form, step.count);
    Peer* peer = is_transfer(step.verb) ? messenger_.neighbour(context_, step.peer) : nullptr;
    if (is_transfer(step.verb) ? !peer || !EagerPath::goes_whole(*peer, bytes)
                               : bytes > EagerPath::longest_whole)
      return false;
    // When it is posted, a longer one is written once for all its readers.
    if (step.verb == Verb::publish && bytes > whole_payload_limit) return false;
    Envelope envelope{.context = sends ? context_.member(step.peer).context : context_.id,
                      .source = sends ? context_.rank : step.peer,
                      .size = bytes};
    envelope.sign(entry.signature);
    entry.short_steps.push_back({peer, envelope});
  }
  return true;
}

}  // namespace ferry
