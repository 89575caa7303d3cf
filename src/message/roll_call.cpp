// Asking every member of a communicator what it is doing.
#include "message/exchange.hpp"

namespace ferry {

void Exchange::call_the_roll(Context& context) {
  context.roll.clear();
  for (int rank = 0; rank < context.size(); ++rank) {
    context.roll.emplace_back().awaited =
        !peer_at(context.member(rank).world_rank).missed_a_roll_call;
    ask(context, rank, Kind::roll_call);
  }
}

Roll Exchange::close_the_roll(Context& context) {
  Roll roll = std::exchange(context.roll, {});
  roll.resize(context.members.size());  // another thread's roll call may have taken it
  for (int rank = 0; rank < context.size() && !context.failure; ++rank) {
    std::string& activity = roll[static_cast<size_t>(rank)].activity.text;
    if (!activity.empty()) continue;
    Peer& peer = peer_at(context.member(rank).world_rank);
    peer.missed_a_roll_call = true;
    activity = hearsay(peer);
  }
  return roll;
}

std::string Exchange::hearsay(const Peer& peer) {
  const bool stopped = peer.process != nullptr && peer.process->is_stopped();
  std::string text = stopped ? "is stopped by a signal or a debugger" : "does not answer";
  const Context* context = peer.messages_received > 0 ? find_context(peer.last_context) : nullptr;
  if (context == nullptr) return text;
  return text + ", and was last seen in " +
         (peer.last_operation == Operation::point_to_point
              ? join("send with tag ", peer.last_tag, " on \"", context->name, "\"")
              : context->title(peer.last_operation, context->calls.number_of(peer.last_tag)));
}

}  // namespace ferry
