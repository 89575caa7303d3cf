// Sends or receives a whole short message at once, between neighbours, with no Transfer.
//
// The envelopes are the usual ones, so the other side need not take the shortcut too. Whatever is
// out of the ordinary makes these do nothing, and is left to a posted transfer to deal with.
#pragma once

#include "message/exchange.hpp"

namespace ferry {

class Shortcut {
 public:
  // A longer message gains more from travelling in pieces.
  static constexpr size_t largest_message = 16 * KiB;

  explicit Shortcut(Exchange& exchange) : exchange_(exchange) {}

  // Null unless that member is another rank that shares memory with this one.
  Peer* neighbour(const Context& context, int rank) const {
    Peer* peer = exchange_.peers_[static_cast<size_t>(context.member(rank).world_rank)].get();
    return peer != nullptr && peer->neighbour != nullptr && peer != exchange_.self_ ? peer
                                                                                    : nullptr;
  }

  static bool suits(const Peer& peer, size_t bytes) {
    return bytes <= std::min(largest_message, peer.eager_limit);
  }

  // `envelope` is complete but for its tag, and suits the peer.
  [[gnu::always_inline]] bool send(Peer& peer, const Envelope& envelope, uint32_t tag,
                                   const std::byte* data) const {
    const size_t bytes = envelope.size;
    const size_t cost = credit_for(bytes);
    if (!peer.outbox.empty() || cost > peer.credit ||
        !exchange_.shm_.try_send_whole(*peer.neighbour, envelope, tag, {data, bytes})) {
      return false;
    }
    peer.credit -= cost;
    ++peer.messages_sent;
    exchange_.count(FERRY_PATH_SHM, bytes);
    return true;
  }

  // Hands `take` the peer's next arrival, if that is a whole message and `wanted`. The caller
  // knows that no receive from any source comes first.
  template <typename Wanted, typename Take>
  [[gnu::always_inline]] bool receive(Peer& peer, bool collective, size_t room, bool may_spin,
                                      Wanted wanted, Take take) const {
    if (!peer.early[collective].empty() || !peer.posted[collective].empty()) return false;
    ShmLink& shm = exchange_.shm_;
    const ShmLink::Arrival arrival = shm.await(*peer.neighbour, room, may_spin ? spins : 0);
    if (arrival.envelope == nullptr) return false;
    const Envelope& envelope = *arrival.envelope;
    const size_t bytes = arrival.payload.size();
    if (envelope.kind != Kind::message || envelope.size != bytes || !wanted(envelope)) return false;
    take(envelope, arrival.payload);
    peer.note_message(envelope);
    shm.pop(*peer.neighbour);
    exchange_.count(FERRY_PATH_SHM, bytes);
    exchange_.return_credit(peer, bytes);
    return true;
  }

 private:
  // A few microseconds, during which nothing else on this rank advances.
  static constexpr int spins = 200;

  Exchange& exchange_;
};

}  // namespace ferry
