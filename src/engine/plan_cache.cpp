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
  const bool reusable = pass == 0 && !draft_.more_follow && !needs_vote(call, tuning);
  if (!reusable) return draft_;
  Set& set = set_for(signature);
  Entry& entry = set.entries[set.oldest++ % set.entries.size()];
  entry.filled = entry.examined = entry.is_short = false;  // in case the copy throws
  entry.plan = draft_.plan;
  entry.widest_round = draft_.widest_round;
  entry.signature = signature;
  entry.in_place = call.in_place;
  entry.on_device = call.on_device;
  entry.has_blocks = is_v_form(call.operation);
  entry.own_count = call.count;
  entry.in_blocks.assign(call.in_blocks.begin(), call.in_blocks.end());
  entry.out_blocks.assign(call.out_blocks.begin(), call.out_blocks.end());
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
  entry.short_scratch_bytes = 0;
  for (const Step& step : plan.steps()) {
    // Ferry's own operators read a message where it has arrived.
    const bool uses_other = step.verb != Verb::receive_reduce || entry.signature.op == custom_op;
    if (step.target.role == Role::scratch || step.source.role == Role::scratch ||
        (uses_other && step.other.role == Role::scratch)) {
      entry.short_scratch_bytes = plan.scratch_bytes();
    }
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
    if (is_transfer(step.verb) && has_pair_counts(entry.signature.operation))
      envelope.count =
          pair_count(sends ? entry.in_blocks : entry.out_blocks, step.peer, entry.own_count);
    entry.short_steps.push_back({peer, envelope});
  }
  return true;
}

}  // namespace ferry
