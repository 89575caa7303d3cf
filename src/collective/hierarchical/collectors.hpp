// The routes of short blocks in an all_to_all, which take two steps.
//
// Within a group, each collector gets all that the group has for one run of destinations. It then
// sends each of them a single message. With groups of n ranks, a rank sends n + P / n messages, a
// node's NICs carry one in n of a pairwise exchange's, and no block crosses the network twice.
#pragma once

#include "collective/hierarchy.hpp"
#include "collective/pass.hpp"

namespace ferry::hierarchical {

// Of this rank. Its group's members are numbered from 0.
class Collectors {
 public:
  explicit Collectors(const Call& call)
      : hierarchy_(*call.hierarchy),
        rank_(call.rank),
        size_(call.size),
        has_only_one_(has_only_one(call)),
        level_(level_for(hierarchy_)),
        group_(hierarchy_.group_of(level_, rank_)),
        positions_(hierarchy_.positions(level_, group_)) {}

  // Where ranks share cores, one of them can sort very short blocks for all, in fewer turns.
  static bool has_only_one(const Call& call) {
    const auto ranks = static_cast<size_t>(call.size);
    const size_t bytes = call.count * element_bytes(call.dtype);  // 0 in a v-form
    return call.hierarchy->crowded() && call.hierarchy->levels() == 1 &&
           bytes <= 512 * KiB / ranks / ranks;
  }

  size_t members() const { return static_cast<size_t>(positions_.size()); }
  size_t me() const {
    return static_cast<size_t>(hierarchy_.position_of(rank_) - positions_.begin);
  }
  // The ranks that a member collects for.
  Block destinations(size_t member) const {
    return has_only_one_ && member > 0 ? Block() : cut(group_)[static_cast<int>(member)];
  }

  // Calls visit(member, its rank) for each other member. In turn t, member m meets member t - m.
  template <typename Visit>
  void for_each_member(Plan& plan, Visit visit) const {
    for (size_t turn = 0; turn < members(); ++turn) {
      const size_t member = (turn + members() - me()) % members();
      make_room(plan, 2);
      if (member != me()) visit(member, hierarchy_.rank_at(positions_.begin + int(member)));
    }
    plan.end_round();
  }

  // Calls give(index among this rank's destinations) for each of them, and take(collector, the
  // positions that it collects from) for each group's collector for this rank, perhaps itself.
  // In turn t, group g delivers to the ranks r with r + g = t, modulo the number of groups.
  template <typename Give, typename Take>
  void for_each_delivery(Plan& plan, Give give, Take take) const {
    const Block served = destinations(me());
    const auto groups = static_cast<size_t>(hierarchy_.groups(level_));
    for (size_t turn = 0; turn < groups; ++turn) {
      const auto minus = [&](size_t number) { return (turn + groups - number % groups) % groups; };
      make_room(plan, static_cast<int>(served.count / groups) + 2);
      for (size_t i = minus(size_t(group_) + served.offset); i < served.count; i += groups) give(i);
      const auto from = static_cast<int>(minus(static_cast<size_t>(rank_)));
      const Interval senders = hierarchy_.positions(level_, from);
      take(hierarchy_.rank_at(senders.begin + cut(from).member_with(size_t(rank_))), senders);
    }
    plan.end_round();
  }

 private:
  // The nodes, if they hold several ranks, or else the groups that make for the fewest messages.
  static int level_for(const Hierarchy& hierarchy) {
    if (hierarchy.nodes() > 1 && hierarchy.node_level() >= 0) return hierarchy.node_level();
    const auto messages = [&](int level) {
      return hierarchy.groups(level) + hierarchy.groups(-1) / hierarchy.groups(level);
    };
    int level = 0;
    while (level < hierarchy.top() && messages(level + 1) < messages(level)) ++level;
    return level;
  }
  Blocks cut(int group) const {
    return Blocks::cut(static_cast<size_t>(size_),
                       has_only_one_ ? 1 : hierarchy_.positions(level_, group).size());
  }

  const Hierarchy& hierarchy_;
  int rank_;
  int size_;
  bool has_only_one_;
  int level_;
  int group_;
  Interval positions_;
};

}  // namespace ferry::hierarchical
