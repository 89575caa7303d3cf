// A communicator's recent plans, kept because programs repeat their calls.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "collective/planner.hpp"
#include "engine/collective.hpp"
#include "message/messenger.hpp"

namespace ferry {

// What the fast path needs for one step, and that does not change from call to call.
struct ShortStep {
  Peer* peer = nullptr;
  Envelope envelope;  // that it sends or awaits; of a local step, only the size
};

// A long call runs in several passes, each with its own plan, to bound its scratch.
struct PlannedPass {
  Plan plan;
  size_t widest_round = 0;
  bool more_follow = false;
  // Whether the plan is kept, is on the host, and has only whole messages between neighbours.
  bool is_short = false;
  std::vector<ShortStep> short_steps;  // then one for each step
  size_t short_scratch_bytes = 0;      // none if only posted receives would use the plan's
};

class PlanCache {
 public:
  PlanCache(Messenger& messenger, Context& context) : messenger_(messenger), context_(context) {}
  PlanCache(const PlanCache&) = delete;
  PlanCache& operator=(const PlanCache&) = delete;

  // The only pass of a call like a recent one, which needs no vote; or null. No plan may be
  // running.
  [[gnu::always_inline]] const PlannedPass* find(const Collective& collective) {
    if (latest_->next->serves(collective)) [[likely]]
      return latest_ = latest_->next;
    return search(collective);
  }
  const PlannedPass& build(const Call& call, const Signature& signature, const Tuning& tuning,
                           size_t pass);

  // A plan that is not kept, and that more passes follow.
  template <typename Write>
  const PlannedPass& prelude(Write write) {
    write(draft_.plan);
    return measured_draft(true);
  }

  const PlannedPass& nothing() {
    draft_.plan.reset(FERRY_BYTE);
    return measured_draft(false);
  }

  void clear() {
    for (auto& [root, set] : sets_) {
      for (Entry& entry : set.entries) entry.filled = false;
    }
  }

 private:
  static constexpr int most_sets = 256;

  struct Entry : PlannedPass {
    Signature signature;
    bool filled = false;
    bool in_place = false;
    bool on_device = false;
    bool examined = false;    // for the fast path, which waits for its second use
    bool has_blocks = false;  // a v-form's, which its signature does not hold
    Entry* next = this;       // the one that was used after it last time
    size_t own_count = 0;
    std::vector<Block> in_blocks, out_blocks;

    bool fits(const Collective& collective) const {
      const Call& call = collective.arguments.call;
      return signature == collective.signature && filled && in_place == call.in_place &&
             on_device == call.on_device && (!has_blocks || has_blocks_of(call));
    }
    bool has_blocks_of(const Call& call) const {
      return own_count == call.count && std::ranges::equal(in_blocks, call.in_blocks) &&
             std::ranges::equal(out_blocks, call.out_blocks);
    }
    bool serves(const Collective& collective) const { return examined && fits(collective); }
  };

  // Roots have separate ones, so that a root that goes round the ranks evicts nothing. Nor do
  // v-forms, whose counts may never repeat.
  struct Set {
    std::array<Entry, 8> entries;
    size_t oldest = 0;
  };

  Set& set_for(const Signature& signature) {
    return sets_[is_v_form(signature.operation) ? -1 : signature.root % most_sets];
  }
  const PlannedPass* search(const Collective& collective);
  bool bind_short_steps(Entry& entry);
  Entry& use(Entry& entry) { return *(latest_ = latest_->next = &entry); }
  const PlannedPass& measured_draft(bool more_follow);

  Messenger& messenger_;
  Context& context_;
  std::unordered_map<int, Set> sets_;
  PlannedPass draft_;  // takes every new plan, so that plans used once disturb no others
  Entry* latest_ = set_for({}).entries.data();
};

}  // namespace ferry
