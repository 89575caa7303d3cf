#include "health/queries.hpp"

namespace ferry {
namespace {

// Comes with the Signature of the asker's call, if it is in a collective.
struct Query {
  static constexpr Kind kind = Kind::query;
  uint32_t context, askers_context;
  int32_t source;
  uint32_t call;  // the low bits of its number
  bool roll_call;
};

// In a roll call, it comes with the text of an Activity.
struct Answer {
  static constexpr Kind kind = Kind::answer;
  uint32_t context;
  int32_t source;  // -1 if the member has destroyed the communicator
  uint64_t calls_posted, calls_finished;
  int32_t awaited_world_rank;
};

}  // namespace

void Queries::send(Context& context, int rank, bool roll_call) {
  const CallRecord& calls = context.calls;
  const bool in_call = calls.started() > calls.finished;
  messenger_.control.send(messenger_.links.to(context, rank),
                          Query{context.member(rank).context, context.id, context.rank,
                                static_cast<uint32_t>(calls.started()), roll_call},
                          in_call ? bytes_of(*calls.find(calls.started())) : Bytes());
}

void Queries::on_query(Peer& peer, const Envelope& envelope, Bytes signature) {
  const auto query = header_of<Query>(envelope);
  Context* context = messenger_.contexts.find(query.context);
  if (context && (context->members.empty() || context->excludes(peer.rank, query.source))) return;
  // Whoever found the failure may not have reached everyone.
  if (failures_.repeat_failure(peer, query.context, query.askers_context)) return;
  if (context == nullptr) {
    departures_.tell_destroyed(peer, query.askers_context);
    if (!query.roll_call) return;
    // It may well have made every call.
    return messenger_.control.send(peer, Answer{query.askers_context, -1, UINT64_MAX, 0, -1},
                                   bytes_of_text("has destroyed this communicator"));
  }
  if (!signature.empty() &&
      mismatches_.check_call(*context, query.source, query.call, read_as<Signature>(signature))) {
    return;
  }
  if (query.roll_call && &peer != &messenger_.links.self())
    rolls_[context->id].answered = AwakeClock::now();
  const Activity activity = query.roll_call ? application_.activity() : Activity{};
  messenger_.control.send(peer,
                          Answer{query.askers_context, context->rank, context->calls.posted,
                                 context->calls.finished, activity.awaited_world_rank},
                          bytes_of_text(activity.text));
  if (context->finalizing && !application_.has_work_on(*context))
    departures_.tell_finalizing(peer, *context, query.askers_context);
}

void Queries::on_answer(Peer& peer, const Envelope& envelope, Bytes activity) {
  const auto answer = header_of<Answer>(envelope);
  silent_.erase(peer.rank);
  Context* context = messenger_.contexts.find(answer.context);
  if (context == nullptr) return;
  const int rank = answer.source >= 0 ? answer.source : context->rank_of(peer.rank);
  if (!activity.empty() && !rolls_[context->id].roll.empty()) {
    rolls_[context->id].roll[static_cast<size_t>(rank)] = {
        answer.calls_posted, {std::string(as_text(activity)), answer.awaited_world_rank}};
  }
  mismatches_.check_nothing_is_missing(*context, rank, answer.calls_finished);
}

void Queries::start_roll_call(Context& context) {
  rolls_[context.id].roll.assign(context.members.size(), {});
  for (int rank = 0; rank < context.size(); ++rank) send(context, rank, true);
}

bool Queries::awaits_answers(const Context& context) {
  const Roll& roll = rolls_[context.id].roll;
  for (size_t rank = 0; rank < roll.size(); ++rank) {
    if (roll[rank].activity.text.empty() && !silent_.contains(context.members[rank].world_rank))
      return true;
  }
  return false;
}

Roll Queries::end_roll_call(Context& context) {
  Roll roll = std::exchange(rolls_[context.id].roll, {});
  roll.resize(context.members.size());  // another thread's roll call may have taken it
  for (int rank = 0; rank < context.size() && !context.failure; ++rank) {
    std::string& activity = roll[static_cast<size_t>(rank)].activity.text;
    if (!activity.empty()) continue;
    const Peer& peer = messenger_.links.to(context, rank);
    silent_.insert(peer.rank);
    activity = describe_silent(peer);
  }
  return roll;
}

std::string Queries::describe_silent(const Peer& peer) const {
  const bool stopped = peer.process != nullptr && peer.process->is_stopped();
  std::string text = stopped ? "is stopped by a signal or a debugger" : "does not answer";
  const auto& last = peer.last_message;
  const Context* context = messenger_.contexts.find(last.context);
  if (peer.messages_received == 0 || context == nullptr) return text;
  return text + ", and was last seen in " +
         (last.operation == Operation::point_to_point
              ? transfer_title("send", *context, static_cast<int>(last.tag))
              : context->title(last.operation, context->calls.number_of(last.tag)));
}

// One member is asked until it has left, and only then all the rest.
bool Queries::all_others_have_left(Context& context, bool asks) {
  bool all = context.size() > 1;
  for (int distance = 1; distance < context.size(); ++distance) {
    const int rank = (context.rank + distance) % context.size();
    if (departures_.will_never_answer(context, rank, false)) continue;
    all = false;
    if (asks) ask(context, rank);
    if (distance == 1) break;
  }
  return all;
}

void Queries::fail_if_hopeless(const Stall& stall, bool on_main_thread, bool asks) {
  std::set<std::pair<Context*, int>> asked;  // once, however many messages need that member
  const auto is_hopeless = [&](const Need& need) {
    Context& context = *need.context;
    const bool asks_now = asks && asked.emplace(&context, need.rank).second;
    // A helper thread may be waiting for the main one to send to their own rank.
    if (need.rank == FERRY_ANY_SOURCE)
      return on_main_thread && all_others_have_left(context, asks_now);
    if (departures_.will_never_answer(context, need.rank, need.sending)) return true;
    if (asks_now && need.rank != context.rank) ask(context, need.rank);
    return false;
  };
  std::vector<const Need*> hopeless(stall.alternatives);
  for (const Need& need : stall.needs) {
    if (is_hopeless(need)) hopeless[need.alternative] = &need;
  }
  if (std::ranges::count(hopeless, nullptr) > 0) return;
  const Need& first = *hopeless.front();
  departures_.fail(*first.context, first.rank,
                   transfer_title(first.verb, *first.context, first.tag));
}

}  // namespace ferry
