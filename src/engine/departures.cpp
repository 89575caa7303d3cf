// Only a blocked thread is judged: a receive that nobody waits for may be meant to be cancelled.
#include "engine/departures.hpp"

#include <algorithm>

namespace ferry {
namespace {

// One member is asked until it has left, and only then all the rest.
bool all_others_have_left(Exchange& exchange, Context& context, bool asks) {
  bool all = context.size() > 1;
  for (int distance = 1; distance < context.size(); ++distance) {
    const int rank = (context.rank + distance) % context.size();
    if (context.will_never_answer(rank, false)) continue;
    all = false;
    if (asks) exchange.ask_whereabouts(context, rank);
    if (distance == 1) break;
  }
  return all;
}

bool is_hopeless(Exchange& exchange, const Wait& wait, const Need& need, bool asks) {
  Context& context = *need.context;
  // A helper thread may be waiting for the main one to send to their own rank.
  if (need.rank == FERRY_ANY_SOURCE) {
    return wait.is_of_the_main_thread() && all_others_have_left(exchange, context, asks);
  }
  if (context.will_never_answer(need.rank, need.sending)) return true;
  if (asks && need.rank != context.rank) exchange.ask_whereabouts(context, need.rank);
  return false;
}

}  // namespace

void judge_departures(Exchange& exchange, const Wait& wait, const Stall& stall, bool asks) {
  // Behind a stream there may be a send to this rank itself, or what keeps a probe from seeing its
  // message.
  if (wait.channel().has_unposted_transfers()) return;
  std::vector<const Need*> hopeless(stall.alternatives);
  for (const Need& need : stall.needs) {
    if (is_hopeless(exchange, wait, need, asks)) hopeless[need.alternative] = &need;
  }
  if (std::ranges::count(hopeless, nullptr) > 0) return;
  const Need& first = *hopeless.front();
  exchange.fail_for_departure(*first.context, first.rank,
                              transfer_title(first.verb, *first.context, first.tag));
}

}  // namespace ferry
