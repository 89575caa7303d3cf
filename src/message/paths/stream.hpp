// The sender copies the payload into the link in fragments, and the receiver copies them out. This
// works between any two ranks and any two kinds of memory, so the other paths fall back on it.
//
//   send:     announced -StreamRequest-> streaming, until the last fragment is out
//   receive:  storing, until the last Fragment has come
#pragma once

#include "message/paths/staged.hpp"

namespace ferry {

class StreamPath : Path {
 public:
  StreamPath(const Path& shared, StagedPath& staged) : Path(shared), staged_(staged) {}

  void request(Receive& receive);
  [[gnu::always_inline]] void store(Receive& receive, Bytes payload) {
    if (receive.location.on_device()) [[unlikely]]
      return staged_.store(receive, payload);
    receive.store_on_host(payload);
    receive.moved += payload.size();
    if (receive.moved < receive.envelope.size) return;
    links_.count(links_.path_to(*receive.peer), receive.moved);
    finish_copy(receive);
  }

  void on_request(Send& send);
  // Serves the peer's first stream, and returns whether anything moved.
  bool advance(Peer& peer);
  // From host memory. Returns whether the last one is out.
  bool send_fragments(Send& send);

  // As much of the payload's rest as goes with one envelope. Gives that length, or no_room.
  size_t try_send(Send& send, const Envelope& envelope) {
    const size_t bytes = send.bytes - send.moved;
    if (send.view != nullptr) [[unlikely]] {
      return links_.shm().try_send_strided(*send.peer->neighbour, envelope, send.rest(),
                                           std::min(bytes, fill_for(send).largest));
    }
    return links_.try_send(*send.peer, envelope, {send.data + send.moved, bytes}, fill_for(send));
  }

 private:
  static SlotFill fill_for(const Send& send) {
    // Several fragments let an idle reader start while the rest is being written.
    const size_t largest = send.owner_busy
                               ? slot_bytes
                               : std::clamp(std::bit_ceil(send.bytes / 4), 16 * KiB, slot_bytes);
    return {largest, send.moved, send.publication, send.bytes <= longest_kept,
            send.announcement.stamp};
  }

  StagedPath& staged_;
};

}  // namespace ferry
