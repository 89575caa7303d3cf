// The open transfers. A tracked one awaits more envelopes, which find it by its message's id.
#pragma once

#include "message/links.hpp"

namespace ferry {

class Transfers {
 public:
  explicit Transfers(Links& links) : links_(links) {}

  static void open(Transfer& transfer) {
    ++*transfer.open_count;
    transfer.context->transfers.push_back(transfer);
  }
  void attach(Transfer& transfer, Peer& peer) {
    transfer.peer = &peer;
    ++peer.open_transfers;
    links_.mark_busy(peer);
  }
  // A receive must have left the matcher.
  [[gnu::always_inline]] void finish(Transfer& transfer, Outcome outcome = Outcome::delivered) {
    transfer.Linked<InContext>::unlink();
    if (transfer.is_queued()) transfer.dequeue();
    if (transfer.in_table()) by_id_.remove(transfer);
    if (transfer.peer != nullptr) --transfer.peer->open_transfers;
    transfer.outcome = outcome;
    --*transfer.open_count;
  }
  // Finishes it unless its receiver, a queue of work or the network still needs its buffer.
  void finish_if_sent(Send& send) {
    if (!send.awaits_receiver() && !send.is_queued() && send.open_pieces == 0) finish(send);
  }

  void track(Transfer& transfer) {
    by_id_.push_back(key(*transfer.peer, transfer.is_send(), transfer.id), transfer);
  }
  bool tracks_any() const { return !by_id_.empty(); }
  // Null once it has been aborted.
  Send* find_send(const Peer& peer, uint32_t id) {
    return static_cast<Send*>(by_id_.front(key(peer, true, id)));
  }
  Receive* find_receive(const Peer& peer, uint32_t id) {
    return static_cast<Receive*>(by_id_.front(key(peer, false, id)));
  }

 private:
  static QueueKey key(const Peer& peer, bool send, uint32_t id) {
    return {static_cast<uint32_t>(peer.rank), send ? 1U : 0U, id};
  }

  Links& links_;
  KeyedQueues<Transfer> by_id_;
};

}  // namespace ferry
