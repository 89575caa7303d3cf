// A communicator's recent plans: programs repeat their calls.
#pragma once

#include <array>
#include <optional>

#include "collective/planner.hpp"
#include "engine/sprint.hpp"

namespace ferry {

class PlanCache {
 public:
  struct Entry {
    Plan plan;
    size_t widest_round = 0;
    bool more_passes = false;

    bool filled = false;
    bool in_place = false;
    bool on_device = false;
    Signature signature;
    Entry* next = this;  // the one that was used after it last time

    std::optional<bool> sprints;  // worked out on its second use
    Sprint sprint;

    bool serves(const Collective& collective) const {
      return signature == collective.signature && filled && in_place == collective.call.in_place &&
             on_device == collective.call.on_device;
    }
  };

  PlanCache() = default;
  PlanCache(const PlanCache&) = delete;
  PlanCache& operator=(const PlanCache&) = delete;

  // The only pass of a call like a recent one, which needs no vote; or null.
  const Entry* recall(const Collective& collective) {
    return latest_->serves(collective) ? latest_ : find(collective);
  }
  const Entry& build(const Collective& collective, const Tuning& tuning, size_t pass);

  // No plan may be running.
  [[gnu::always_inline]] const Entry* find_sprint(const Collective& collective,
                                                  const Context& context, Shortcut shortcut) {
    Entry* entry = find(collective);
    if (entry == nullptr) return nullptr;
    if (!entry->sprints) [[unlikely]]
      entry->sprints = entry->sprint.prepare(entry->plan, entry->signature, context, shortcut);
    return *entry->sprints ? entry : nullptr;
  }

  // A plan that is not kept, and that more passes follow.
  template <typename Write>
  const Entry& prelude(Write write) {
    write(draft_.plan);
    draft_.more_passes = true;
    measure_draft();
    return draft_;
  }

  void clear() {
    for (Entry& entry : entries_) entry.filled = false;
  }

 private:
  [[gnu::always_inline]] Entry* find(const Collective& collective) {
    return latest_->next->serves(collective) ? latest_ = latest_->next : search(collective);
  }
  Entry* search(const Collective& collective);
  Entry& use(Entry& entry) { return *(latest_ = latest_->next = &entry); }
  void measure_draft();

  std::array<Entry, 8> entries_;
  Entry draft_;  // takes every new plan, so that plans used once disturb no others
  Entry* latest_ = entries_.data();
  size_t oldest_ = 0;
};

}  // namespace ferry
