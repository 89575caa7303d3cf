// Ending a communicator on purpose, and going on without the ranks that are lost.
#include "comm/runtime.hpp"
#include "message/regrouping.hpp"

namespace ferry {

void Runtime::abort(Communicator& communicator, std::string_view reason) {
  // The caller may be about to exit, and the others should still get the reason.
  constexpr Duration telling_limit = 200ms;
  const Channel::Visit visit(communicator.channel());
  exchange_->abort_context(communicator.context(), reason);
  engine_->wake_sleepers();
  engine_->step();
  engine_->await([&] { return exchange_->has_told_all(); }, telling_limit);
}

Communicator& Runtime::shrink(Communicator& parent) {
  // After a failure, a thread in a collective is on its way out.
  if (!parent.context().failure) parent.channel().check_turn();
  const Channel::Turn turn(parent.channel());
  Context& family = parent.context();
  std::unique_ptr<Communicator> child = new_communicator();
  Context& context = child->context();
  context.origin =
      std::make_shared<Regrouping>(*exchange_, family, context.id, parent.channel().timeout);
  Regrouping& regrouping = *context.origin;
  for (regrouping.advance(); !regrouping.ended(); regrouping.advance()) {
    engine_->await([&] { return regrouping.has_news(); }, Regrouping::period);
  }
  if (const auto& shortfall = regrouping.shortfall()) {
    exchange_->doubt_a_rank();
    fail(FERRY_ERR_TIMEOUT, "comm_shrink on \"", family.name, "\": only ", shortfall->present,
         " of the ", shortfall->perhaps_alive,
         " ranks that are not known to be dead have come together, so the others may go on as the "
         "job");
  }
  std::vector<Member> members = regrouping.take_members();
  if (members.empty()) {
    fail(FERRY_ERR_TIMEOUT, "comm_shrink on \"", family.name, "\": rank ", family.rank,
         " came too late or could not be reached, and the others have gone on without it");
  }
  if (members.size() < family.members.size()) exchange_->doubt_a_rank();
  context.compares_first = family.compares_first;
  return adopt_child(std::move(child), parent,
                     child_name(family.name, join("shrink", family.regroupings)),
                     std::move(members));
}

}  // namespace ferry
