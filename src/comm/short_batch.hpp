// The fast path of a batch: its messages one after another, with no transfer posted for any.
#pragma once

#include <bit>

#include "comm/lone_transfers.hpp"

namespace ferry {

// For host memory, with no views, on a channel that has no unposted transfers.
class ShortBatch {
 public:
  // A bit for each operation.
  using Set = uint64_t;
  static constexpr size_t most_operations = 64;
  static constexpr Set all = ~Set{0};

  ShortBatch(Engine& engine, Context& context, std::span<const ferry_p2p> operations)
      : engine_(engine), context_(context), operations_(operations) {}

  // Does what can be done at once, and gives those operations. To post the others afterwards is the
  // same as to have posted them all.
  Set run(bool blocking) {
    if (!sort_operations()) return 0;
    if (send_all() && blocking) receive_all();
    return all & ~(sends_ | receives_);
  }

 private:
  static size_t first_of(Set set) { return static_cast<size_t>(std::countr_zero(set)); }
  static Set only(size_t index) { return Set{1} << index; }

  // Gives whether all are short, and stay on this node.
  bool sort_operations() {
    if (operations_.size() > most_operations) return false;
    for (size_t i = 0; i < operations_.size(); ++i) {
      const ferry_p2p& operation = operations_[i];
      if (operation.peer == FERRY_NO_PEER) {
        if (operation.got != nullptr) *operation.got = no_peer_report;
        continue;
      }
      if (operation.peer == FERRY_ANY_SOURCE) return false;
      peers_[i] = operation.peer == context_.rank ? &messenger_.links.self()
                                                  : messenger_.neighbour(context_, operation.peer);
      if (peers_[i] == nullptr || !EagerPath::goes_whole(*peers_[i], bytes_in(operation)))
        return false;
      (operation.kind == FERRY_SEND ? sends_ : receives_) |= only(i);
    }
    return true;
  }

  // Stops at one that has to wait, so that none overtakes it.
  bool send_all() {
    const ShmLink::Burst burst(messenger_.links.shm());
    for (; sends_ != 0; sends_ &= sends_ - 1) {
      const size_t index = first_of(sends_);
      const ferry_p2p& send = operations_[index];
      const Envelope envelope = envelope_of(context_, send);
      const auto* data = static_cast<const std::byte*>(send.buffer);
      if (send.peer == context_.rank
              ? !copy_own(envelope, data)
              : !messenger_.eager().send_whole(*peers_[index], envelope, envelope.tag, data)) {
        return false;
      }
    }
    return true;
  }

  // Unless an earlier message or receive of this rank's might have to match first.
  bool copy_own(const Envelope& envelope, const std::byte* data) {
    const Peer& self = messenger_.links.self();
    if (!context_.transfers.empty() || !context_.unexpected.empty() ||
        self.messages_sent != self.messages_received || !match(envelope)) {
      return false;
    }
    deliver(envelope, {data, envelope.size}, Stores::vector);
    // As the send and the receive would each have.
    for (int side = 0; side < 2; ++side) messenger_.links.count(FERRY_PATH_SELF, envelope.size);
    return true;
  }

  // A peer's messages are taken in their own order, which need not be that of the receives.
  void receive_all() {
    if (!context_.unexpected.empty()) return;
    const bool may_spin = engine_.may_spin();
    while (receives_ != 0) {
      const size_t index = first_of(receives_);
      const ferry_p2p& receive = operations_[index];
      const bool is_received =
          receive.peer != context_.rank &&
          messenger_.receive_whole(
              context_, *peers_[index], {.source = receive.peer, .size = bytes_in(receive)}, 0,
              may_spin,
              [&](const Envelope& next) {
                return !next.collective() && next.context == context_.id && match(next);
              },
              [&](const Envelope& next, Bytes payload, Stores stores) {
                deliver(next, payload, stores);
              });
      if (!is_received) return;
    }
  }

  // Finds the first open receive for that message, and gives whether the message fits it.
  bool match(const Envelope& message) {
    for (Set open = receives_; open != 0; open &= open - 1) {
      const ferry_p2p& receive = operations_[matched_ = first_of(open)];
      if (receive.peer == message.source && takes_tag(receive, message.tag))
        return has_room_for(receive, message);
    }
    return false;
  }

  void deliver(const Envelope& message, Bytes payload, Stores stores) {
    const ferry_p2p& receive = operations_[matched_];
    copy_with(stores, static_cast<std::byte*>(receive.buffer), payload.data(), payload.size());
    if (receive.got != nullptr) *receive.got = report_of(message, FERRY_OK);
    receives_ &= ~only(matched_);
  }

  Engine& engine_;
  Messenger& messenger_ = engine_.messenger();
  Context& context_;
  std::span<const ferry_p2p> operations_;
  std::array<Peer*, most_operations> peers_;
  Set sends_ = 0;  // that are still open
  Set receives_ = 0;
  size_t matched_ = 0;
};

}  // namespace ferry
