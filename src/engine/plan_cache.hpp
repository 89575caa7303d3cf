// A communicator's recent plans: programs repeat their calls.
#pragma once

#include <array>

#include "collective/planner.hpp"
#include "engine/collective.hpp"

namespace ferry {

class PlanCache {
 public:
  struct Entry {
    Plan plan;
    size_t widest_round = 0;
    bool more_passes = false;

    bool filled = false;
    bool in_place = false;
    Signature signature;
  };

  const Entry& get(const Collective& collective, const Tuning& tuning, size_t pass) {
    const Signature& signature = collective.signature;
    const Call& call = collective.call;
    for (size_t age = 0; age < entries_.size() && pass == 0; ++age) {
      const size_t index = (latest_ + age) % entries_.size();
      const Entry& entry = entries_[index];
      if (entry.signature == signature && entry.filled && entry.in_place == call.in_place) {
        latest_ = index;
        return entry;
      }
    }
    return build(collective, tuning, pass);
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
  void measure_draft();
  const Entry& build(const Collective& collective, const Tuning& tuning, size_t pass);

  std::array<Entry, 8> entries_;
  Entry draft_;  // takes every new plan, so that plans used once disturb no others
  size_t latest_ = 0;
  size_t oldest_ = 0;
};

}  // namespace ferry
