// Starts the messages to each peer in the order in which they were posted.
#include "message/messenger.hpp"

namespace ferry {

void Messenger::post(Send& send) {
  const Member& member = send.context->member(send.rank);
  Peer& peer = links.to(member.world_rank);
  send.envelope.size = send.bytes;
  send.envelope.context = member.context;
  send.envelope.source = send.context->rank;
  send.outcome = Outcome::open;
  send.state = State::queued;
  send.peer = &peer;
  send.moved = send.open_pieces = 0;
  send.rendezvous = choice_.needs_rendezvous(send);

  const bool started = peer.outbox.empty() && start(send);
  if (started && send.state == State::sending_eagerly) {  // all of it is in the link
    send.outcome = Outcome::delivered;
    return;
  }
  Transfers::open(send);
  transfers_.attach(send, peer);
  started ? transfers_.track(send) : peer.outbox.push_back(send);
}

// Returns whether the message is announced, or else sent in full.
bool Messenger::start(Send& send) {
  const bool eager = send.state == State::sending_eagerly ||
                     (!send.rendezvous && EagerPath::credit_for(send.bytes) <= send.peer->credit);
  return eager ? eager_.send(send) : announce(send);
}

bool Messenger::announce(Send& send) {
  Peer& peer = *send.peer;
  Announcement& says = send.announcement;
  if (!send.rendezvous) lender_.borrow(peer, EagerPath::credit_for(send.bytes));
  const bool on_device = send.location.on_device();
  if (on_device && !choice_.propose_route(send)) return false;
  const bool can_offer = !on_device || (says.route == Route::by_nic && !says.needs_relay);
  if (peer.neighbour == nullptr && can_offer && send.bytes > 0) {
    send.envelope.kind = Kind::offer;
    direct_.offer_whole(send);
  } else {
    send.envelope.kind = Kind::announce;
    says.buffer.address = reinterpret_cast<uint64_t>(send.data);
    says.is_strided = send.view != nullptr;
    says.device = static_cast<int16_t>(send.location.device);
    if (links.try_send(peer, send.envelope, bytes_of(says)) == no_room) return false;
  }
  send.state = State::announced;
  send.id = peer.messages_sent++;
  return true;
}

bool Messenger::advance_outbox(Peer& peer) {
  bool moved = false;
  for (Send& send : peer.outbox) {
    const size_t before = send.moved;
    if (!start(send)) return moved || send.moved != before;
    moved = true;
    send.dequeue();
    send.state == State::announced ? transfers_.track(send) : transfers_.finish(send);
  }
  return moved;
}

}  // namespace ferry
