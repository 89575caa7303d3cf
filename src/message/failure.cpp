// Failing a communicator: aborting its transfers, telling its members, and taking buffers back.
#include <algorithm>

#include "message/exchange.hpp"

namespace ferry {

void Exchange::fail_context(Context& context, Failure failure, Spread spread) {
  if (context.failure) return;
  context.failure = std::move(failure);
  ++failures_;
  std::string& text = context.failure.text;
  text.resize(std::min(text.size(), whole_payload_limit));  // as the others will hear it
  const ferry_status status = context.failure.status;
  doubts_a_rank_ |= context.cause == Cause::abort;
  missed_a_rank_ |= context.cause == Cause::fault &&
                    (status == FERRY_ERR_TIMEOUT || status == FERRY_ERR_PEER_LOST);

  for (Receive& receive : context.posted_for_any_source) cancel(receive);
  for (Peer* peer : known_peers_) abort_transfers(context, *peer);
  const std::vector<int>& exposed_to = context.unacknowledged_world_ranks;
  for (const Member& member : context.members) {
    const bool must_hear = std::count(exposed_to.begin(), exposed_to.end(), member.world_rank) > 0;
    if (member.world_rank != self_->rank && (spread == Spread::yes || must_hear)) {
      tell_failure(peer_at(member.world_rank), context, member.context);
    }
  }
  for (Early& early : context.early) drop(early);
}

void Exchange::abort_context(Context& context, std::string_view reason) {
  if (context.failure) return;
  context.cause = Cause::abort;
  fail_context(context, {FERRY_ERR_PEER_LOST,
                         join("rank ", context.rank, " of \"", context.name, "\" has aborted it",
                              reason.empty() ? "" : ": ", reason)});
}

void Exchange::tell_failure(Peer& peer, const FailedContext& context, uint32_t their_context) {
  send_note(peer,
            {.count = context.id,
             .context = their_context,
             .tag = context.failure.status,
             .source = context.rank,
             .kind = Kind::failure,
             .op = static_cast<uint8_t>(context.cause)},
            bytes_of_text(context.failure.text));
}

void Exchange::announce_departure() {
  for (const int rank : node_ranks_) peer_at(rank);  // they watch this process
  for (int rank = 0; rank < roster_.size(); ++rank) {
    if (listens_to_this_rank_[static_cast<size_t>(rank)]) peer_at(rank);
  }
  const auto has_regrouped = [](const ContextSlot& slot) {
    return slot.context && slot.context->regroupings > 0;
  };
  const bool regrouped =
      !regrouped_contexts_.empty() || std::ranges::any_of(contexts_, has_regrouped);
  for (Peer* peer : known_peers_) send_note(*peer, {.kind = Kind::leaving, .op = regrouped});
}

void Exchange::fail_all_contexts(const Failure& failure) {
  for (ContextSlot& slot : contexts_) {
    if (slot.context) fail_context(*slot.context, failure);
  }
}

void Exchange::abort_transfers(Context& context, Peer& peer) {
  if (!peer.streams.empty() && peer.streams.front().context == &context) stop_download(peer);
  abandon_flights(context, peer);
  const auto abort_all = [&](auto& transfers, auto is_exposed) {
    for (auto& transfer : transfers) {
      if (transfer.context == &context) abort(transfer, is_exposed(transfer));
    }
  };
  const auto never = [](const Transfer&) { return false; };
  abort_all(peer.outbox, never);
  abort_all(peer.posted[0], never);
  abort_all(peer.posted[1], never);
  abort_all(peer.announced, [](const Send& send) { return send.awaits_reply; });
  abort_all(peer.matched, [&](Receive& receive) {
    decline_unusable_offer(receive);
    if (std::exchange(receive.awaits_offers, false)) --expected_offers_;
    if (receive.location.on_device()) drain_quietly(gpus_[receive.location.device]);
    if (receive.owes_done) drain_quietly(*receive.gpu);
    return receive.awaits_write;
  });
}

// `exposed` says that the peer knows the buffer's address and may be using it.
void Exchange::abort(Transfer& transfer, bool exposed) {
  Context& context = *transfer.context;
  const Peer& peer = *transfer.peer;
  std::vector<int>& exposed_to = context.unacknowledged_world_ranks;
  if (exposed && peer.neighbour != nullptr && &peer != self_ && peer.lost.empty() &&
      std::count(exposed_to.begin(), exposed_to.end(), peer.rank) == 0) {
    exposed_to.push_back(peer.rank);
  }
  if (transfer.working()) transfer.Linked<Work>::unlink();
  finish(transfer, Outcome::aborted);
}

void Exchange::on_failure(Peer& peer, const Envelope& envelope, Bytes text) {
  Context* context = find_context(envelope.context);
  if (context != nullptr && !context->failure && !context->shuns(peer.rank, envelope.source)) {
    context->cause = static_cast<Cause>(envelope.op);
    fail_context(*context, {static_cast<ferry_status>(envelope.tag), std::string(as_text(text))},
                 Spread::no);
  }
  send_note(peer, {.context = static_cast<uint32_t>(envelope.count), .kind = Kind::failure_ack});
}

void Exchange::on_failure_ack(Peer& peer, const Envelope& envelope) {
  if (Context* context = find_context(envelope.context)) {
    std::erase(context->unacknowledged_world_ranks, peer.rank);
  }
}

void Exchange::lose(Peer& peer, const std::string& how) {
  if (!peer.lost.empty()) return;
  peer.lost = peer.may_leave ? "has called ferry_finalize and left" : how;
  peer.lost_at = AwakeClock::now();
  lost_a_peer_ = true;
  check_for_death(peer);
  {
    const CaptureExemption exemption;  // UCX closes its mappings of the peer's device memory
    network_.disconnect(peer.rank);
  }
  for (Note& note : peer.notes) {
    note.unlink();
    notes_.give_back(note);
  }
  for (ContextSlot& slot : contexts_) {
    if (!slot.context) continue;
    std::erase(slot.context->unacknowledged_world_ranks, peer.rank);
    if (!may_leave(peer)) fail_for_lost_member(*slot.context);
  }
}

void Exchange::fail_for_lost_member(Context& context) {
  for (int rank = 0; rank < context.size() && !context.failure; ++rank) {
    const Peer* peer = peers_[static_cast<size_t>(context.member(rank).world_rank)].get();
    if (peer == nullptr || peer->lost.empty()) continue;
    if (may_leave(*peer) && peer->open_transfers == 0) continue;
    fail_context(context, {FERRY_ERR_PEER_LOST,
                           join("rank ", rank, " of \"", context.name, "\" ", peer->lost)});
  }
}

}  // namespace ferry
