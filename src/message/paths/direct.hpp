// The network moves the payload from buffer to buffer, in host or device memory. Where it can, the
// sender offers the whole payload with its envelope. Otherwise the receiver asks for pieces.
//
//   send:     announced -the offer ends, or a PiecesRequest-> offering, until no piece is open
//   receive:  fetching;  or awaiting_offers -the last PieceOffer-> fetching
#pragma once

#include "message/paths/relay.hpp"

namespace ferry {

class DirectPath : Path {
 public:
  explicit DirectPath(const Path& shared) : Path(shared), relay_(shared, *this) {}

  void offer_whole(Send& send) { offer(new_piece(send, 0, send.bytes), send.envelope); }
  void on_pieces_request(Send& send, const PiecesRequest& request);

  void fetch_whole(Receive& receive, Offer* offer);
  void request_pieces(Receive& receive);
  void on_piece_offer(Receive& receive, const PieceOffer& header, Offer* offer);
  void decline_unused_offer(Receive& receive) {
    if (receive.unused_offer != nullptr)
      links_.network().decline(std::exchange(receive.unused_offer, nullptr));
  }

  void on_completion(NetworkPiece& piece, bool failed, const Contexts& contexts);
  // Before that context's transfers are aborted.
  void abandon_pieces(Context& context);
  void abort(Receive& receive);

  Relay& relay() { return relay_; }
  bool awaits_offers() const { return receives_awaiting_offers_ > 0; }
  bool waits_for_gpu() const { return device_pieces_ > 0 || relay_.waits_for_gpu(); }
  // UCX before 1.19 needs a current CUDA context whenever it touches device memory.
  std::optional<ContextScope> network_scope() const {
    if (device_pieces_ == 0) return std::nullopt;
    return std::optional<ContextScope>(std::in_place, *latest_gpu_);
  }

  // For the relay.
  NetworkPiece& new_piece(Transfer& transfer, size_t offset, size_t bytes);
  void offer_piece(NetworkPiece& piece);
  void fetch(NetworkPiece& piece, Offer* offer);
  // Its bytes are in the receiving buffer.
  void deliver(NetworkPiece& piece);

 private:
  NetworkBuffer hand_to_network(NetworkPiece& piece);
  void offer(NetworkPiece& piece, const Envelope& envelope);
  void end(NetworkPiece& piece);
  void count(const Transfer& transfer, size_t bytes, bool relayed);

  Relay relay_;
  Pool<NetworkPiece> pieces_;
  size_t receives_awaiting_offers_ = 0;
  size_t device_pieces_ = 0;  // in the network
  Gpu* latest_gpu_ = nullptr;
};

}  // namespace ferry
