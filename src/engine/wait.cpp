#include "engine/wait.hpp"

namespace ferry {

Stall stall_of_collectives(Channel& channel) {
  Backend& backend = channel.backend();
  const Context& context = channel.context();
  if (backend.idle()) return {join("a collective on \"", context.name, "\""), {}, true};
  const Operation operation = backend.queue().front().collective->signature.operation;
  Stall stall{context.title(operation, context.calls.finished + 1), {}, true};
  backend.for_each_awaited_rank([&](int rank) { stall.ranks.push_back(rank); });
  return stall;
}

Stall stall_of(Request& request) {
  Channel& channel = *request.channel;
  if (request.kind == Request::Kind::collective) return stall_of_collectives(channel);
  Stall stall;
  const auto note = [&](const char* verb, const Transfer& transfer, bool needs_peer) {
    if (transfer.outcome != Outcome::open) return;
    const int tag = static_cast<int>(transfer.envelope.tag);
    if (stall.title.empty()) stall.title = transfer_title(verb, channel.context(), tag);
    if (!request.posted) return;
    stall.ranks.push_back(transfer.rank);
    if (needs_peer)
      stall.needs.push_back({&channel.context(), transfer.rank, verb, tag, transfer.is_send()});
  };
  for (const Receive& receive : request.receives)
    note("recv", receive, receive.state == State::posted);
  for (const Send& send : request.sends) note("send", send, send.awaits_receiver());
  if (stall.title.empty()) stall.title = join("a batch on \"", channel.context().name, "\"");
  return stall;
}

Stall stall_of_any(std::span<Request* const> requests, Request& most_urgent) {
  Stall stall = stall_of(most_urgent);
  stall.needs.clear();
  stall.alternatives = 0;
  for (Request* request : requests) {
    if (request == nullptr) continue;
    if (!request->done()) {
      for (Need need : stall_of(*request).needs) {
        need.alternative = stall.alternatives;
        stall.needs.push_back(need);
      }
    }
    ++stall.alternatives;
  }
  return stall;
}

}  // namespace ferry
