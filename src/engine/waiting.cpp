#include "engine/waiting.hpp"

#include <algorithm>

namespace ferry {
namespace {

constexpr Duration warning_time = 60s;
constexpr Duration roll_call_time = 1s;

// "rank 2, rank 5 and 40 more"
std::string name_ranks(std::vector<int> ranks) {
  constexpr size_t most_named = 16;
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::string names;
  for (size_t i = 0; i < std::min(ranks.size(), most_named); ++i) {
    names +=
        (i > 0 ? ", " : "") + (ranks[i] == FERRY_ANY_SOURCE ? "any rank" : join("rank ", ranks[i]));
  }
  if (ranks.size() > most_named) names += join(" and ", ranks.size() - most_named, " more");
  return ranks.empty() ? "earlier work on the CUDA stream" : names;
}

// The members that have not posted call `number`, or do not answer. Ranks that only wait behind
// those are not among them.
std::vector<int> call_the_roll(Engine& engine, Context& context, uint64_t number) {
  context.roll.assign(context.members.size(), std::nullopt);
  for (int rank = 0; rank < context.size(); ++rank)
    engine.exchange().ask_whereabouts(context, rank);
  const auto all_answered = [&] {
    return context.failure ||
           std::count(context.roll.begin(), context.roll.end(), std::nullopt) == 0;
  };
  engine.await(all_answered, roll_call_time);
  std::vector<int> absent;
  for (size_t rank = 0; rank < context.roll.size(); ++rank) {
    if (context.roll[rank].value_or(0) < number) absent.push_back(static_cast<int>(rank));
  }
  context.roll.clear();
  return absent;
}

std::string tag_text(int tag) { return tag == FERRY_ANY_TAG ? "any tag" : join("tag ", tag); }

}  // namespace

std::string transfer_title(const char* verb, const Context& context, int tag) {
  return join(verb, " with ", tag_text(tag), " on \"", context.name, "\"");
}

Stall stall_of_collectives(Channel& channel) {
  Stall stall{channel, channel.executor().title(), {}, true};
  channel.executor().for_each_awaited_rank([&](int rank) { stall.ranks.push_back(rank); });
  return stall;
}

Stall stall_of(Request& request) {
  Channel& channel = *request.channel;
  if (request.kind == Request::Kind::collective) return stall_of_collectives(channel);
  Stall stall{channel, {}, {}};
  const auto note = [&](const char* verb, const Transfer& transfer, bool any_tag) {
    if (transfer.outcome != Outcome::open) return;
    const int tag = any_tag ? FERRY_ANY_TAG : static_cast<int>(transfer.envelope.tag);
    if (stall.title.empty()) stall.title = transfer_title(verb, channel.context(), tag);
    if (request.posted) stall.ranks.push_back(transfer.rank);
  };
  for (const Receive& receive : request.receives) note("recv", receive, receive.any_tag);
  for (const Send& send : request.sends) note("send", send, false);
  if (stall.title.empty()) stall.title = join("unpacking on \"", channel.context().name, "\"");
  return stall;
}

Duration LongWait::check(const Stall& stall) {
  const Duration waited = Clock::now() - start_;
  if (waited >= timeout_) {
    time_out(stall);
    return interval;
  }
  if (waited >= warning_time && !std::exchange(warned_, true)) {
    warn(join(stall.title, ": rank ", stall.channel.context().rank, " has waited ",
              to_seconds(warning_time), " s for ", name_ranks(stall.ranks),
              " and goes on waiting"));
  }
  return std::min(timeout_ - waited, interval);
}

void LongWait::time_out(const Stall& stall) {
  Context& context = stall.channel.context();
  std::string cause =
      join("rank ", context.rank, " is still waiting for ", name_ranks(stall.ranks));
  if (stall.collective) {
    const uint64_t number = context.calls.finished + 1;
    const std::vector<int> absent = call_the_roll(engine_, context, number);
    if (context.calls.finished >= number) return;
    if (!absent.empty()) {
      cause = name_ranks(absent) + (absent.size() == 1 ? " has" : " have") + " not arrived";
    }
  }
  engine_.exchange().fail_context(
      context, {FERRY_ERR_TIMEOUT,
                join(stall.title, " timed out after ", to_seconds(timeout_), " s: ", cause)});
}

bool settle(Engine& engine, const Context& context, Duration limit) {
  return engine.await([&] { return context.settled(); }, limit);
}

}  // namespace ferry
