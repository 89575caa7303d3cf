#include "message/paths/direct.hpp"

namespace ferry {

NetworkPiece& DirectPath::new_piece(Transfer& transfer, size_t offset, size_t bytes) {
  NetworkPiece& piece = pieces_.take();
  piece.transfer = &transfer;
  piece.peer = transfer.peer;
  piece.context = transfer.context->id;
  piece.device = transfer.location.device;
  piece.offset = offset;
  piece.bytes = bytes;
  piece.sending = transfer.is_send();
  ++transfer.open_pieces;
  transfer.context->pieces.push_back(piece);
  return piece;
}

void DirectPath::end(NetworkPiece& piece) {
  if (piece.relay != nullptr) relay_.give_back_buffer(piece);
  if (piece.transfer != nullptr) --piece.transfer->open_pieces;
  if (piece.Linked<>::linked()) piece.Linked<>::unlink();
  if (piece.Linked<InContext>::linked()) piece.Linked<InContext>::unlink();
  pieces_.give_back(piece);
}

NetworkBuffer DirectPath::hand_to_network(NetworkPiece& piece) {
  const bool on_device = piece.device != Location::host;
  if (on_device) {
    latest_gpu_ = &gpus_[piece.device];
    ++device_pieces_;
  }
  if (!piece.sending) piece.peer->bytes_coming += piece.bytes;
  piece.in_network = links_.network_is_busy = true;
  return {piece.relay != nullptr ? piece.relay->data : piece.transfer->data + piece.offset,
          piece.bytes, on_device};
}

void DirectPath::offer(NetworkPiece& piece, const Envelope& envelope) {
  const NetworkBuffer buffer = hand_to_network(piece);
  const auto scope = network_scope();
  links_.network().offer(piece.peer->rank, envelope, buffer, &piece);
}

void DirectPath::offer_piece(NetworkPiece& piece) {
  offer(piece, envelope_of(PieceOffer{piece.transfer->id, piece.offset, piece.bytes}));
}

void DirectPath::fetch(NetworkPiece& piece, Offer* offer) {
  const NetworkBuffer buffer = hand_to_network(piece);
  const auto scope = network_scope();
  links_.network().fetch(offer, buffer, &piece);
}

void DirectPath::count(const Transfer& transfer, size_t bytes, bool relayed) {
  links_.count(transfer.location.on_device() ? FERRY_PATH_UCX_CUDA : links_.network().path(),
               bytes);
  if (relayed) links_.count(FERRY_PATH_RELAYED, bytes);
}

void DirectPath::fetch_whole(Receive& receive, Offer* offer) {
  receive.state = State::fetching;
  fetch(new_piece(receive, 0, receive.envelope.size), offer);
}

void DirectPath::request_pieces(Receive& receive) {
  receive.state = State::awaiting_offers;
  ++receives_awaiting_offers_;
  links_.network_is_busy = true;
  const size_t bytes = receive.needs_relay ? Relay::piece_bytes : receive.envelope.size;
  control_.send(*receive.peer, PiecesRequest{receive.id, receive.relayed, bytes});
}

void DirectPath::on_pieces_request(Send& send, const PiecesRequest& request) {
  send.state = State::offering;
  count(send, send.bytes, request.relayed);
  if (send.announcement.needs_relay) return send.peer->sends_to_relay.push_back(send);
  for (size_t offset = 0; offset < send.bytes; offset += request.piece_bytes)
    offer_piece(new_piece(send, offset, std::min(request.piece_bytes, send.bytes - offset)));
}

void DirectPath::on_piece_offer(Receive& receive, const PieceOffer& header, Offer* offer) {
  decline_unused_offer(receive);
  if (header.offset + header.bytes == receive.envelope.size) {
    receive.state = State::fetching;
    --receives_awaiting_offers_;
  }
  NetworkPiece& piece = new_piece(receive, header.offset, header.bytes);
  if (!receive.needs_relay) return fetch(piece, offer);
  piece.offer = offer;
  receive.peer->offers_to_relay.push_back(piece);
}

void DirectPath::on_completion(NetworkPiece& piece, bool failed, const Contexts& contexts) {
  piece.in_network = false;
  if (piece.device != Location::host) --device_pieces_;
  if (!piece.sending) piece.peer->bytes_coming -= piece.bytes;
  if (piece.transfer == nullptr) {
    Context* context = contexts.find(piece.context);
    if (context != nullptr && piece.relay == nullptr) --context->abandoned_pieces;
    return end(piece);
  }
  if (failed) {
    piece.transfer = nullptr;  // which goes on counting the piece, and so can only be aborted
    return end(piece);
  }
  if (!piece.sending) return piece.relay != nullptr ? relay_.copy_out(piece) : deliver(piece);
  auto& send = static_cast<Send&>(*piece.transfer);
  end(piece);
  if (send.state == State::announced) {  // so the receiver has asked for no other path
    send.state = State::offering;
    count(send, send.bytes, false);
  }
  transfers_.finish_if_sent(send);
}

void DirectPath::deliver(NetworkPiece& piece) {
  auto& receive = static_cast<Receive&>(*piece.transfer);
  receive.moved += piece.bytes;
  end(piece);
  if (receive.moved < receive.envelope.size) return;
  count(receive, receive.moved, receive.relayed);
  transfers_.finish(receive);
}

// The network's work cannot be cancelled, but it is harmless on a relay buffer.
void DirectPath::abandon_pieces(Context& context) {
  for (NetworkPiece& piece : context.pieces) {
    if (piece.in_network) {
      piece.transfer = nullptr;
      piece.Linked<InContext>::unlink();
      if (piece.relay == nullptr) ++context.abandoned_pieces;
      continue;
    }
    if (piece.offer != nullptr) links_.network().decline(std::exchange(piece.offer, nullptr));
    if (piece.relay != nullptr) drain_quietly(*piece.gpu);
    end(piece);
  }
}

void DirectPath::abort(Receive& receive) {
  decline_unused_offer(receive);
  if (receive.state == State::awaiting_offers) --receives_awaiting_offers_;
}

}  // namespace ferry
