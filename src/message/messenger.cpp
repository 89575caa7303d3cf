// Polling, dispatching and aborting.
#include "message/messenger.hpp"

namespace ferry {
namespace {

// From one neighbour, before the others and this rank's own output get a turn.
constexpr size_t envelopes_per_turn = 32;
// Enough messages to outlast the fetching of one.
constexpr size_t furthest_look = 4;

}  // namespace

// Lets go of those whose last transfer has ended, since the next poll may be a long way off.
bool Messenger::has_a_busy_peer() {
  for (Peer& peer : links.busy_peers) {
    if (peer.open_transfers > 0 || peer.has_work()) return true;
    peer.unlink();
  }
  return false;
}

bool Messenger::poll() {
  bool moved = false;
  bool needs_network = links.network_is_busy;
  for (Peer& peer : links.busy_peers) {
    if (peer.neighbour != nullptr) {
      moved |= drain(peer, true);
    } else {
      needs_network = true;
    }
    if (peer.has_work()) {
      moved |= advance(peer);
    } else if (peer.open_transfers == 0) {
      peer.unlink();
    }
  }
  if (matcher.awaits_any_source()) {
    for (Peer* peer : links.neighbours()) moved |= drain(*peer, true);
    needs_network |= links.has_remote_peers();
  }
  if (direct_.relay().waits_for_gpu()) moved |= direct_.relay().poll();
  if (needs_network) moved |= poll_network();
  if (staged_.waits_for_gpu()) moved |= staged_.poll();
  if (local_.waits_for_gpu()) moved |= local_.poll();
  return moved;
}

bool Messenger::sweep(size_t neighbours) {
  const std::vector<Peer*>& all = links.neighbours();
  bool moved = false;
  for (size_t left = std::min(neighbours, all.size()); left > 0; --left) {
    if (++next_swept_ >= all.size()) next_swept_ = 0;
    moved |= drain(*all[next_swept_], false);
  }
  if (links.network_is_needed) moved |= poll_network();
  return moved;
}

bool Messenger::drain(Peer& peer, bool only_while_awaited) {
  ShmLink& shm = links.shm();
  size_t taken = 0;
  size_t looked = 0;
  for (; taken < envelopes_per_turn; ++taken) {
    // What nobody waits for yet is best left in the ring, where a later receive needs no copy.
    if (only_while_awaited && peer.open_transfers == 0 && !matcher.awaits_any_source()) break;
    const ShmLink::Arrival arrival = shm.peek(*peer.neighbour);
    if (arrival.envelope == nullptr) break;
    const size_t expected = std::clamp<size_t>(peer.open_transfers, 1, furthest_look);
    for (; looked < taken + expected; ++looked)
      shm.look_ahead(*peer.neighbour, looked - taken + 1, arrival.payload.size());
    try {
      dispatch(peer, *arrival.envelope, arrival.payload, nullptr);
    } catch (...) {
      shm.pop(*peer.neighbour);
      throw;
    }
    shm.pop(*peer.neighbour);
  }
  return taken > 0;
}

// Gives each of the peer's queues of work a turn.
bool Messenger::advance(Peer& peer) {
  bool moved = control.flush(peer);
  moved |= advance_outbox(peer);
  if (!peer.streams.empty()) moved |= stream_.advance(peer);
  if (peer.has_relaying()) moved |= direct_.relay().start_pieces(peer);
  moved |= !peer.writes.empty() || !peer.reads.empty();
  if (!peer.writes.empty()) single_copy_.write_some(peer.writes.front());
  if (!peer.reads.empty()) {
    Receive& receive = peer.reads.front();
    &peer == &links.self() ? local_.copy_some(receive) : single_copy_.read_some(receive);
  }
  return moved;
}

bool Messenger::poll_network() {
  const auto scope = direct_.network_scope();
  links.network_is_needed = true;
  const bool moved = links.network().poll(*this);
  links.network_is_busy = links.network().busy() || direct_.awaits_offers();
  return moved;
}

Messenger::Alarm Messenger::arm() {
  const Peer* blocked = links.busy_peers.find([](const Peer& peer) { return peer.has_output(); });
  Alarm alarm{links.shm().arm(blocked != nullptr), -1, true};
  if (links.network_is_needed) {
    const auto scope = direct_.network_scope();
    alarm.network = links.network().arm();
    // UCX raises no event when room comes free for a send.
    alarm.covers_all = alarm.network >= 0 && !links.network().busy();
  }
  return alarm;
}

void Messenger::on_arrival(int rank, const Envelope& envelope, Bytes payload, Offer* offer) {
  Peer& peer = links.to(rank);
  peer.heard = true;
  dispatch(peer, envelope, payload, offer);
}

void Messenger::on_completion(void* token, const NetworkError* error) {
  auto& piece = *static_cast<NetworkPiece*>(token);
  Peer& peer = *piece.peer;
  peer.heard = true;
  const bool matters = piece.transfer != nullptr;
  direct_.on_completion(piece, error != nullptr, contexts);
  if (error != nullptr && matters) observer->on_error(peer, *error);
}

// A header about a transfer that has been aborted finds none, and is ignored.
void Messenger::dispatch(Peer& peer, const Envelope& envelope, Bytes payload, Offer* offer) {
  if (envelope.kind <= Kind::offer) return on_message(peer, envelope, payload, offer);
  const uint32_t id = header_of<Fragment>(envelope).id;  // all such headers begin with it
  Receive* receive =
      envelope.kind <= Kind::write_result ? transfers_.find_receive(peer, id) : nullptr;
  const auto for_send = [&](auto handle) {
    if (Send* send = transfers_.find_send(peer, id)) handle(*send);
  };
  switch (envelope.kind) {
    case Kind::fragment:
      if (receive == nullptr) return Matcher::keep_fragment(peer, id, payload);
      direct_.decline_unused_offer(*receive);
      return stream_.store(*receive, payload);
    case Kind::piece:
      if (receive == nullptr) return links.network().decline(offer);
      return direct_.on_piece_offer(*receive, header_of<PieceOffer>(envelope), offer);
    case Kind::write_result:
      if (receive == nullptr) return;
      return single_copy_.on_write_result(*receive, header_of<WriteResult>(envelope));
    case Kind::stream_request: return for_send([&](Send& send) { stream_.on_request(send); });
    case Kind::write_request:
      return for_send([&](Send& send) {
        SingleCopyPath::on_write_request(send, header_of<WriteRequest>(envelope), payload);
      });
    case Kind::pieces_request:
      return for_send(
          [&](Send& send) { direct_.on_pieces_request(send, header_of<PiecesRequest>(envelope)); });
    case Kind::release:
      return for_send(
          [&](Send& send) { single_copy_.on_release(send, header_of<Release>(envelope)); });
    case Kind::credit: peer.credit += header_of<Credit>(envelope).bytes; return;
    case Kind::loan_request: return lender_.on_request(peer, header_of<LoanRequest>(envelope));
    case Kind::loan: return Lender::on_loan(peer, header_of<Loan>(envelope));
    case Kind::loan_recall: return lender_.on_recall(peer, header_of<LoanRecall>(envelope));
    case Kind::loan_return: return lender_.on_return(peer, header_of<LoanReturn>(envelope));
    case Kind::gpu_sample:
      return peer.device_link.add_sample(header_of<GpuSample>(envelope).device, payload);
    default: return observer->on_control(peer, envelope, payload);
  }
}

void Messenger::abort_transfers(Context& context) {
  direct_.abandon_pieces(context);
  std::vector<int>& exposed_to = context.unacknowledged_world_ranks;
  for (Transfer& transfer : context.transfers) {
    Peer* const peer = transfer.peer;
    bool exposed = false;  // the peer knows the buffer's address, and may be using it
    if (transfer.is_send()) {
      if (!peer->streams.empty() && &peer->streams.front() == &transfer)
        staged_.stop_download(*peer);
      exposed = static_cast<Send&>(transfer).awaits_receiver();
    } else {
      auto& receive = static_cast<Receive&>(transfer);
      if (cancel(receive)) continue;
      direct_.abort(receive);
      if (receive.location.on_device()) drain_quietly(gpus_[receive.location.device]);
      if (receive.state == State::copying_locally && receive.gpu) drain_quietly(*receive.gpu);
      exposed = receive.awaits_writer();
    }
    if (exposed && peer->neighbour != nullptr && peer != &links.self() && !peer->lost &&
        std::ranges::count(exposed_to, peer->rank) == 0) {
      exposed_to.push_back(peer->rank);
    }
    transfers_.finish(transfer, Outcome::aborted);
  }
}

}  // namespace ferry
