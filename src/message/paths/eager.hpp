// A short host payload follows its envelope at once, as long as the sender has credit.
//
//   send:     queued -> sending_eagerly, until the last fragment is out
//   receive:  posted -> storing, as on the stream path
#pragma once

#include "message/matcher.hpp"
#include "message/paths/stream.hpp"

namespace ferry {

class EagerPath : Path {
 public:
  // A longer message gains from travelling in several fragments.
  static constexpr size_t longest_whole = 16 * KiB;

  EagerPath(const Path& shared, StreamPath& stream) : Path(shared), stream_(stream) {}

  // What a receiver may have to hold for a message that it does not expect.
  [[gnu::always_inline]] static constexpr size_t credit_for(size_t bytes) {
    return std::bit_ceil(std::max<size_t>(bytes, 64)) + sizeof(Unexpected);
  }

  // Sends as much as there is room for, and returns whether all of it is out.
  bool send(Send& send) {
    Peer& peer = *send.peer;
    if (send.state == State::queued) {
      send.envelope.kind = Kind::eager;
      const size_t sent = stream_.try_send(send, send.envelope);
      if (sent == no_room) return false;
      send.state = State::sending_eagerly;
      send.id = charge(peer, links_.path_to(peer), send.bytes);
      send.moved = sent;
    }
    return send.moved == send.bytes || stream_.send_fragments(send);
  }

  static bool goes_whole(const Peer& neighbour, size_t bytes) {
    return bytes <= longest_whole && bytes <= neighbour.eager_limit;
  }
  // Sends a whole message to a neighbour with no Send, or else does nothing and returns false.
  // `tag` stands in for the envelope's.
  [[gnu::always_inline]] bool send_whole(Peer& peer, const Envelope& envelope, uint32_t tag,
                                         const std::byte* data) {
    const size_t bytes = envelope.size;
    if (!peer.outbox.empty() || credit_for(bytes) > peer.credit ||
        !links_.shm().try_send_whole(*peer.neighbour, envelope, tag, {data, bytes})) {
      return false;
    }
    charge(peer, FERRY_PATH_SHM, bytes);
    return true;
  }

  // Once a message from that peer takes no more room here.
  [[gnu::always_inline]] void return_credit(Peer& peer, size_t bytes) {
    peer.credit_owed += credit_for(bytes);
    if (peer.credit_owed >= peer.full_credit / 4) [[unlikely]]
      control_.send(peer, Credit{std::exchange(peer.credit_owed, 0)});
  }

 private:
  // Gives the message's id.
  [[gnu::always_inline]] uint32_t charge(Peer& peer, ferry_path path, size_t bytes) {
    peer.credit -= credit_for(bytes);
    links_.count(path, bytes);
    return peer.messages_sent++;
  }

  StreamPath& stream_;
};

}  // namespace ferry
