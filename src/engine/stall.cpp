#include "engine/stall.hpp"

#include "base/rank_names.hpp"

namespace ferry {

std::string Stall::awaited() const {
  return ranks.empty() ? "earlier work on the CUDA stream" : name_ranks(ranks);
}

std::string transfer_title(const char* verb, const Context& context, int tag) {
  return join(verb, " with ", name_tag(tag), " on \"", context.name, "\"");
}

Stall stall_of_collectives(Channel& channel) {
  Stall stall{channel.executor().title(), {}, true};
  channel.executor().for_each_awaited_rank([&](int rank) { stall.ranks.push_back(rank); });
  return stall;
}

Stall stall_of(Request& request) {
  Channel& channel = *request.channel;
  if (request.kind == Request::Kind::collective) return stall_of_collectives(channel);
  Stall stall;
  const auto note = [&](const char* verb, const Transfer& transfer, bool any_tag, bool sending,
                        bool needs_more) {
    if (transfer.outcome != Outcome::open) return;
    const int tag = any_tag ? FERRY_ANY_TAG : static_cast<int>(transfer.envelope.tag);
    if (stall.title.empty()) stall.title = transfer_title(verb, channel.context(), tag);
    if (!request.posted) return;
    stall.ranks.push_back(transfer.rank);
    if (needs_more) stall.needs.push_back({&channel.context(), transfer.rank, verb, tag, sending});
  };
  for (const Receive& receive : request.receives) {
    note("recv", receive, receive.any_tag, false, receive.posting != 0);
  }
  for (const Send& send : request.sends) note("send", send, false, true, send.awaits_reply);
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
