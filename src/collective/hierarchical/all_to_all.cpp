// all_to_all of short blocks, through collectors.
#include "collective/families.hpp"
#include "collective/hierarchical/collectors.hpp"

namespace ferry::hierarchical {

size_t blocks_held_in_all_to_all(const Call& call) {
  const auto ranks = static_cast<size_t>(call.size);
  return Collectors::has_only_one(call) ? ranks * ranks : 2 * ranks;
}

size_t blocks_collected(const Call& call) {
  const Collectors collectors(call);
  return collectors.members() * collectors.destinations(collectors.me()).count;
}

bool build_all_to_all(const Pass& pass) {
  const Call& call = pass.call;
  const Hierarchy& hierarchy = *call.hierarchy;
  Plan& plan = pass.plan;
  const Collectors collectors(call);
  const size_t members = collectors.members();
  const Block served = collectors.destinations(collectors.me());
  const auto block = [&](Slice buffer, auto index) {
    return plan.after(buffer, static_cast<size_t>(index) * call.count);
  };

  const Slice collected = plan.scratch(Form::input, members * served.count * call.count);
  collectors.for_each_member(plan, [&](size_t member, int rank) {
    const Block theirs = collectors.destinations(member);
    if (theirs.count > 0)
      plan.send(rank, block(plan.in(), theirs.offset), theirs.count * call.count);
    if (served.count > 0)
      plan.receive(rank, block(collected, member * served.count), served.count * call.count);
  });

  const Slice sorted = plan.scratch(Form::input, served.count * members * call.count);
  for (size_t member = 0; member < members; ++member) {
    const Slice row = member == collectors.me() ? block(plan.in(), served.offset)
                                                : block(collected, member * served.count);
    for (size_t i = 0; i < served.count; ++i)
      place(plan, block(sorted, i * members + member), block(row, i), call.count);
  }
  plan.end_round();

  const bool in_order = hierarchy.is_in_rank_order();
  const Slice arrived =
      in_order ? plan.out() : plan.scratch(Form::input, size_t(call.size) * call.count);
  collectors.for_each_delivery(
      plan,
      [&](size_t i) {
        const auto rank = static_cast<int>(served.offset + i);
        if (rank != call.rank) plan.send(rank, block(sorted, i * members), members * call.count);
      },
      [&](int collector, Interval senders) {
        const Slice target = block(arrived, senders.begin);
        const size_t count = static_cast<size_t>(senders.size()) * call.count;
        if (collector != call.rank) return plan.receive(collector, target, count);
        place(plan, target, block(sorted, (size_t(call.rank) - served.offset) * members), count);
      });
  for (int rank = 0; rank < call.size && !in_order; ++rank)
    place(plan, block(plan.out(), rank), block(arrived, hierarchy.position_of(rank)), call.count);
  plan.end_round();
  return false;
}

}  // namespace ferry::hierarchical
