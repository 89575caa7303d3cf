#include "health/failures.hpp"

namespace ferry {
namespace {

// Comes with the failure's text.
struct FailureNotice {
  static constexpr Kind kind = Kind::failure;
  uint32_t context, senders_context;
  int32_t source;
  ferry_status status;
  Cause cause;
};

// Its sender will no longer touch the receiver's buffers on that context.
struct FailureAck {
  static constexpr Kind kind = Kind::failure_ack;
  uint32_t context;
};

constexpr size_t most_closed_records = 64;
// While this rank was suspended for longer, a peer may have left it behind, finished and exited.
constexpr Duration harmless_suspension = 1s;

}  // namespace

void Failures::fail(Context& context, Failure failure, Tell tell, Cause cause) {
  if (context.failure) return;
  // Cut to what the others will hear.
  failure.text.resize(std::min(failure.text.size(), whole_payload_limit));
  const ferry_status status = failure.status;
  context.failure = std::move(failure);
  ++count_;
  doubts_a_rank |= cause == Cause::abort;
  missed_a_rank |=
      cause == Cause::fault && (status == FERRY_ERR_TIMEOUT || status == FERRY_ERR_PEER_LOST);
  messenger_.abort_transfers(context);
  records_[context.id] = {context.rank, context.failure, cause};
  for (const Member& member : context.members) {
    const bool must_hear =
        tell == Tell::members ||
        std::ranges::count(context.unacknowledged_world_ranks, member.world_rank) > 0;
    if (must_hear && member.world_rank != messenger_.links.self().rank)
      repeat_failure(messenger_.links.to(member.world_rank), context.id, member.context);
  }
  for (Unexpected& message : context.unexpected) messenger_.drop(message);
}

void Failures::fail_all(const Failure& failure) {
  messenger_.contexts.for_each([&](Context& context) { fail(context, failure); });
}

void Failures::abort(Context& context, std::string_view reason) {
  fail(context,
       {FERRY_ERR_PEER_LOST, join("rank ", context.rank, " of \"", context.name,
                                  "\" has aborted it", reason.empty() ? "" : ": ", reason)},
       Tell::members, Cause::abort);
}

bool Failures::repeat_failure(Peer& peer, uint32_t context, uint32_t their_context) {
  const auto found = records_.find(context);
  if (found == records_.end()) return false;
  const auto& [rank, failure, cause] = found->second;
  messenger_.control.send(peer, FailureNotice{their_context, context, rank, failure.status, cause},
                          bytes_of_text(failure.text));
  return true;
}

void Failures::close(const Context& context) {
  if (!context.failure) return;
  closed_.push_back(context.id);
  if (closed_.size() <= most_closed_records) return;
  records_.erase(closed_.front());
  closed_.pop_front();
}

void Failures::on_failure(Peer& peer, const Envelope& envelope, Bytes text) {
  const auto notice = header_of<FailureNotice>(envelope);
  Context* context = messenger_.contexts.find(notice.context);
  if (context != nullptr && !context->excludes(peer.rank, notice.source))
    fail(*context, {notice.status, std::string(as_text(text))}, Tell::nobody, notice.cause);
  messenger_.control.send(peer, FailureAck{notice.senders_context});
}

void Failures::on_acknowledgement(Peer& peer, const Envelope& envelope) {
  if (Context* context = messenger_.contexts.find(header_of<FailureAck>(envelope).context))
    std::erase(context->unacknowledged_world_ranks, peer.rank);
}

// A heartbeat visits every open link, so a peer without an entry was met since the last one.
PeerHealth& Failures::health_of(const Peer& peer) {
  const auto [entry, is_new] = peers_.try_emplace(peer.rank);
  if (is_new) entry->second.suspended_when_heard = suspended_at_heartbeat_;
  return entry->second;
}

void Failures::lose(Peer& peer, const std::string& how) {
  if (peer.lost) return;
  PeerHealth& health = health_of(peer);
  health.how_lost = health.may_leave ? "has called ferry_finalize and left" : how;
  health.lost_at = AwakeClock::now();
  peer.lost = lost_a_peer_ = true;
  Links& links = messenger_.links;
  const Duration suspended = AwakeClock::skipped() - health.suspended_when_heard;
  if (peer.process == nullptr && !may_leave(peer) && suspended <= harmless_suspension) {
    links.network_is_busy = true;
    links.network().check_for_death(peer.rank);
  }
  {
    const CaptureExemption exemption;  // UCX closes its mappings of the peer's device memory
    links.network().disconnect(peer.rank);
  }
  messenger_.control.drop_unsent(peer);
  messenger_.contexts.for_each([&](Context& context) {
    std::erase(context.unacknowledged_world_ranks, peer.rank);
    if (!may_leave(peer)) fail_if_a_member_is_lost(context);
  });
}

void Failures::fail_if_a_member_is_lost(Context& context) {
  for (int rank = 0; lost_a_peer_ && rank < context.size() && !context.failure; ++rank) {
    const Peer* peer = messenger_.links.find(context.member(rank).world_rank);
    if (peer == nullptr || !peer->lost || (may_leave(*peer) && peer->open_transfers == 0)) continue;
    fail(context, {FERRY_ERR_PEER_LOST,
                   join("rank ", rank, " of \"", context.name, "\" ", health_of(*peer).how_lost)});
  }
}

}  // namespace ferry
