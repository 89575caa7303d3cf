#include "message/paths/relay.hpp"

#include "message/paths/direct.hpp"

namespace ferry {

// The limits are for each direction. A peer that holds nothing may always take one piece, so no
// peer waits for another.
bool Relay::has_room(const Peer& peer, bool sending, size_t bytes) const {
  constexpr size_t most_for_a_peer = 32 * MiB;
  constexpr size_t most_for_all = 64 * MiB;
  const size_t held = peer.relay_bytes[sending];
  return held == 0 ||
         (held + bytes <= most_for_a_peer && bytes_held_[sending] + bytes <= most_for_all);
}

void Relay::take_buffer(NetworkPiece& piece) {
  piece.gpu = &gpus_[piece.device];
  piece.relay = &buffers_.take(piece.device, piece.bytes);
  piece.peer->relay_bytes[piece.sending] += piece.bytes;
  bytes_held_[piece.sending] += piece.bytes;
}

void Relay::give_back_buffer(NetworkPiece& piece) {
  ScratchPool::give_back(*std::exchange(piece.relay, nullptr));
  piece.peer->relay_bytes[piece.sending] -= piece.bytes;
  bytes_held_[piece.sending] -= piece.bytes;
}

bool Relay::start_pieces(Peer& peer) {
  bool moved = false;
  for (; !peer.sends_to_relay.empty(); moved = true) {
    Send& send = peer.sends_to_relay.front();
    const size_t bytes = std::min(send.bytes - send.moved, piece_bytes);
    if (!has_room(peer, true, bytes)) break;
    NetworkPiece& piece = direct_.new_piece(send, send.moved, bytes);
    take_buffer(piece);
    piece.gpu->copy(piece.relay->data, send.data + send.moved, bytes);
    await_gpu(copying_, piece, *piece.gpu);
    send.moved += bytes;
    if (send.moved == send.bytes) send.dequeue();
  }
  for (NetworkPiece& piece : peer.offers_to_relay) {
    if (!has_room(peer, false, piece.bytes)) break;
    take_buffer(piece);
    piece.Linked<>::unlink();
    direct_.fetch(piece, std::exchange(piece.offer, nullptr));
    moved = true;
  }
  return moved;
}

void Relay::copy_out(NetworkPiece& piece) {
  piece.gpu->copy(piece.transfer->data + piece.offset, piece.relay->data, piece.bytes);
  await_gpu(copying_, piece, *piece.gpu);
}

// A GPU's queue runs in order, so a send's pieces are offered in order.
bool Relay::poll() {
  return poll_gpus(copying_, [&](NetworkPiece& piece) {
    piece.sending ? direct_.offer_piece(piece) : direct_.deliver(piece);
  });
}

}  // namespace ferry
