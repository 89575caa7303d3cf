// Device memory that UCX would mishandle goes in pieces through plain buffers of Ferry's own, on
// either side or both. One piece is copied on the GPU while the network moves another.
#include "message/exchange.hpp"

namespace ferry {
namespace {

// In each direction. A peer that holds nothing may always take one piece, so none waits for
// another.
constexpr size_t relay_bytes_for_a_peer = 32 * MiB;
constexpr size_t relay_bytes_for_all = 64 * MiB;

}  // namespace

bool Exchange::has_room_to_relay(const Peer& peer, bool sending, size_t bytes) const {
  const size_t held = peer.relay_bytes[sending];
  return held == 0 || (held + bytes <= relay_bytes_for_a_peer &&
                       relay_bytes_[sending] + bytes <= relay_bytes_for_all);
}

void Exchange::take_relay(Flight& flight) {
  flight.gpu = &gpus_[flight.device];
  flight.relay = &relays_.take(flight.device, flight.bytes);
  flight.peer->relay_bytes[flight.sending] += flight.bytes;
  relay_bytes_[flight.sending] += flight.bytes;
}

void Exchange::give_back_relay(Flight& flight) {
  ScratchPool::give_back(*std::exchange(flight.relay, nullptr));
  flight.peer->relay_bytes[flight.sending] -= flight.bytes;
  relay_bytes_[flight.sending] -= flight.bytes;
}

bool Exchange::start_relays(Peer& peer) {
  bool moved = false;
  for (; !peer.sends_to_relay.empty(); moved = true) {
    Send& send = peer.sends_to_relay.front();
    const size_t bytes = std::min(send.bytes - send.moved, relay_piece_bytes);
    if (!has_room_to_relay(peer, true, bytes)) break;
    Flight& flight = new_flight(send, true, send.moved, bytes);
    take_relay(flight);
    copy_for(flight, flight.relay->data, send.data + send.moved);
    send.moved += bytes;
    if (send.moved == send.bytes) send.Linked<Work>::unlink();
  }
  for (Flight& flight : peer.offers_to_relay) {
    if (!has_room_to_relay(peer, false, flight.bytes)) break;
    take_relay(flight);
    flight.Linked<Work>::unlink();
    fetch(flight, std::exchange(flight.offer, nullptr));
    moved = true;
  }
  return moved;
}

void Exchange::copy_from_relay(Flight& flight) {
  copy_for(flight, flight.transfer->data + flight.offset, flight.relay->data);
}

void Exchange::copy_for(Flight& flight, std::byte* target, const std::byte* source) {
  flight.gpu->copy(target, source, flight.bytes);
  flight.ticket = flight.gpu->mark();
  copying_.push_back(flight);
}

// A GPU's queue runs in order, so a send's pieces are offered in order.
bool Exchange::poll_relay_copies() {
  bool moved = false;
  const Gpu* behind = nullptr;
  for (Flight& flight : copying_) {
    if (flight.gpu == behind || !flight.gpu->reached(flight.ticket)) {
      behind = flight.gpu;
      continue;
    }
    flight.Linked<Work>::unlink();
    flight.sending ? offer_piece(flight) : deliver(flight);
    moved = true;
  }
  return moved;
}

}  // namespace ferry
