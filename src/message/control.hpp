// Control messages: replies, credit and all that health/ sends. They need no credit, and overtake
// the payloads that are queued for the peer.
#pragma once

#include "base/pool.hpp"
#include "message/links.hpp"

namespace ferry {

// One that found no room at once.
struct ControlMessage : Linked<> {
  Envelope envelope;
  size_t bytes = 0;
  std::array<std::byte, whole_payload_limit> payload;
};

class Control {
 public:
  explicit Control(Links& links) : links_(links) {}

  // Never waits. The payload is cut to whole_payload_limit.
  template <typename Header>
  void send(Peer& peer, const Header& header, Bytes payload = {}) {
    send_envelope(peer, envelope_of(header), payload);
  }

  // Sends as many queued ones as there is room for, and returns whether it sent any.
  bool flush(Peer& peer) {
    bool moved = false;
    for (ControlMessage& next : peer.unsent_control) {
      if (links_.try_send(peer, next.envelope, {next.payload.data(), next.bytes}) == no_room) break;
      release(next);
      moved = true;
    }
    return moved;
  }
  void drop_unsent(Peer& peer) {
    for (ControlMessage& message : peer.unsent_control) release(message);
  }
  bool has_unsent() const {
    return links_.busy_peers.find([](Peer& peer) { return !peer.unsent_control.empty(); });
  }

 private:
  [[gnu::noinline]] void send_envelope(Peer& peer, const Envelope& envelope, Bytes payload) {
    if (peer.lost) return;
    payload = payload.first(std::min(payload.size(), whole_payload_limit));
    if (peer.unsent_control.empty() && links_.try_send(peer, envelope, payload) != no_room) return;
    ControlMessage& message = pool_.take();
    message.envelope = envelope;
    message.bytes = payload.size();
    std::ranges::copy(payload, message.payload.begin());
    peer.unsent_control.push_back(message);
    links_.mark_busy(peer);
  }
  void release(ControlMessage& message) {
    message.unlink();
    pool_.give_back(message);
  }

  Links& links_;
  Pool<ControlMessage> pool_;
};

}  // namespace ferry
