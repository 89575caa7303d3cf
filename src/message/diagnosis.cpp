// Finds what no matching receive will show: dead ranks, and calls that differ without meeting.
#include "message/exchange.hpp"

namespace ferry {
namespace {

// Lets the last words of a rank that has left properly come in.
constexpr Duration departure_grace = 1s;

}  // namespace

void Exchange::inspect() {
  for (size_t i = 0; i < node_ranks_.size(); ++i) {
    if (node_ranks_[i] == self_->rank || !processes_[i].has_ended()) continue;
    Peer& peer = peer_at(node_ranks_[i]);
    // It may have said why it left.
    while (peer.neighbour != nullptr ? drain(peer, false) : poll_network()) continue;
    peer.has_died = true;
    lose(peer, join("has died (process ", roster_[peer.rank].facts.pid, ")"));
  }
  // Indexed, because a failure can make more peers known.
  for (size_t i = 0; i < known_peers_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Peer& peer = *known_peers_[i];
    if (!peer.local_error.empty()) settle_local_error(peer);
    while (peer.early[1].find([&](const Early& early) { return is_stray(early.envelope); }))
      continue;
    if (!peer.lost.empty() && peer.open_transfers > 0 &&
        AwakeClock::now() > peer.lost_at + departure_grace) {
      for (ContextSlot& slot : contexts_) {
        if (slot.context) fail_for_lost_member(*slot.context);
      }
    }
  }
}

// If so, its context has now failed and dropped its early messages.
bool Exchange::is_stray(Envelope envelope) {
  Context& context = *find_context(envelope.context);
  if (contradicts_record(context, envelope)) return true;
  if (context.calls.number_of(envelope.tag) > context.calls.finished) return false;
  fail_for_mismatch(context, envelope, nullptr);
  return true;
}

// If so, fails the context.
bool Exchange::contradicts_record(Context& context, const Envelope& envelope) {
  const Signature* recorded = context.calls.find(context.calls.number_of(envelope.tag));
  if (recorded == nullptr) return false;
  Signature mine = *recorded;
  if (has_pair_counts(mine.operation)) mine.count = envelope.count;
  if (mine == envelope.signature()) return false;
  fail_for_mismatch(context, envelope, &mine);
  return true;
}

void Exchange::fail_for_mismatch(Context& context, const Envelope& theirs, const Signature* mine) {
  const bool comparable = mine != nullptr && *mine != theirs.signature();
  const std::string difference =
      comparable
          ? contrast(theirs.source, theirs.signature(), context.rank, *mine)
          : join("rank ", theirs.source, " and rank ", context.rank, " made different calls");
  const uint64_t number = context.calls.number_of(theirs.tag);
  fail_context(context, {FERRY_ERR_MISMATCH,
                         join(context.title(theirs.operation, number), ": ", difference)});
}

void Exchange::ask(Context& context, int rank, Kind kind) {
  const Member& member = context.member(rank);
  const CallRecord& calls = context.calls;
  Envelope question{.size = context.id,
                    .context = member.context,
                    .tag = static_cast<uint32_t>(calls.started()),
                    .source = context.rank,
                    .kind = kind};
  if (calls.started() > calls.finished) question.sign(*calls.find(calls.started()));
  send_note(peer_at(member.world_rank), question);
}

void Exchange::on_where(Peer& peer, const Envelope& envelope) {
  Context* context = find_context(envelope.context);
  if (context == nullptr) return answer_for_closed_context(peer, envelope);
  if (context->members.empty()) return;
  if (context->shuns(peer.rank, envelope.source)) return;
  // Whoever found the failure may not have reached everyone.
  if (context->failure) return tell_failure(peer, *context, static_cast<uint32_t>(envelope.size));
  if (envelope.collective() && contradicts_record(*context, envelope)) return;
  const bool in_roll_call = envelope.kind == Kind::roll_call;
  if (in_roll_call && &peer != self_) context->roll_answered = AwakeClock::now();
  const Activity activity = in_roll_call ? witness_->activity() : Activity{};
  send_note(peer,
            {.size = context->calls.posted,
             .count = context->calls.finished,
             .context = static_cast<uint32_t>(envelope.size),
             .source = context->rank,
             .root = activity.awaited_world_rank,
             .kind = Kind::whereabouts},
            bytes_of_text(activity.text));
  answer_if_finalizing(peer, *context, static_cast<uint32_t>(envelope.size));
}

void Exchange::on_whereabouts(Peer& peer, const Envelope& envelope, Bytes activity) {
  peer.missed_a_roll_call = false;
  Context* context = find_context(envelope.context);
  if (context == nullptr) return;
  if (!context->roll.empty() && !activity.empty()) {
    const int rank = envelope.source >= 0 ? envelope.source : context->rank_of(peer.rank);
    context->roll[static_cast<size_t>(rank)] = {
        false, envelope.size, {std::string(as_text(activity)), envelope.root}};
  }

  // All that it sent in the calls it has finished came before this answer.
  const Receive* forgotten = peer.posted[1].find([&](const Receive& receive) {
    return receive.context == context && context->calls.started() <= envelope.count;
  });
  if (forgotten == nullptr) return;
  Envelope awaited = forgotten->envelope;
  awaited.source = envelope.source;
  fail_for_mismatch(*context, awaited, nullptr);
}

}  // namespace ferry
