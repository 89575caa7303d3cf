// Ending a communicator on purpose, and going on without the ranks that are lost.
#include "comm/communicators.hpp"
#include "comm/stream/stream_queue.hpp"

namespace ferry {

void Communicators::abort(Communicator& communicator, std::string_view reason) {
  // The caller may be about to exit, and the others should still get the reason.
  constexpr Duration telling_limit = 200ms;
  const Channel::Visit visit(communicator.channel());
  engine_.health().failures.abort(communicator.context(), reason);
  if (communicator.stream_queue) communicator.stream_queue->let_streams_drain();
  engine_.wake_sleepers();
  engine_.step();
  Messenger& messenger = engine_.messenger();
  engine_.await([&] { return !messenger.control.has_unsent() && !messenger.network_has_output(); },
                telling_limit);
}

Communicator& Communicators::shrink(Communicator& parent) {
  // After a failure, a thread in a collective is on its way out.
  if (!parent.context().failure) parent.channel().check_turn();
  const Channel::Turn turn(parent.channel());
  Context& family = parent.context();
  std::unique_ptr<Communicator> child = new_communicator();
  Context& context = child->context();
  Shrink& agreement = engine_.health().shrinks.start(family, context, parent.channel().timeout);
  for (agreement.advance(); !agreement.ended(); agreement.advance()) {
    engine_.await([&] { return agreement.has_news(); }, Shrink::period);
  }
  if (const auto& shortfall = agreement.shortfall()) {
    engine_.health().failures.doubts_a_rank = true;
    fail(FERRY_ERR_TIMEOUT, "comm_shrink on \"", family.name, "\": only ", shortfall->present,
         " of the ", shortfall->perhaps_alive,
         " ranks that are not known to be dead have come together, so the others may go on as the "
         "job");
  }
  std::vector<Member> members = agreement.take_members();
  if (members.empty()) {
    fail(FERRY_ERR_TIMEOUT, "comm_shrink on \"", family.name, "\": rank ", family.rank,
         " came too late or could not be reached, and the others have gone on without it");
  }
  if (members.size() < family.members.size()) engine_.health().failures.doubts_a_rank = true;
  context.compares_first = family.compares_first;
  return adopt_child(std::move(child), parent,
                     child_name(family.name, join("shrink", agreement.number())),
                     std::move(members));
}

}  // namespace ferry
