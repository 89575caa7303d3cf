// Payloads that go straight from the sender's buffer to the receiver's, on one node.
//
// The receiver reads a first share while the sender writes the rest. If the kernel refuses either,
// the whole payload is streamed instead, and that pair does not try again.
#include "message/exchange.hpp"

namespace ferry {
namespace {

// A repeated payload beyond this is no longer in its receiver's cache.
constexpr size_t largest_cached_payload = 4 * MiB;
// Keeps deadlines and other transfers alive during a huge copy.
constexpr size_t largest_piece = 8 * MiB;

size_t readers_share(size_t bytes, bool receiver_busy, bool sender_busy) {
  constexpr size_t page = 4 * KiB;
  if (sender_busy) return bytes;
  return receiver_busy ? 0 : bytes / 2 / page * page;
}

}  // namespace

// Freshly written data is faster through the slots, at any size.
bool Exchange::suits_single_copy(Send& send) {
  Peer& peer = *send.peer;
  if (peer.neighbour == nullptr || &peer == self_ || send.location.on_device() ||
      settings_.single_copy == Choice::off || !peer.process->allows_copies()) {
    return false;
  }
  if (settings_.single_copy == Choice::on) return true;
  return send.publication == nullptr && send.envelope.op == 0 &&
         send.bytes < largest_cached_payload && peer.repeats.is_repeat({send.data, send.bytes});
}

bool Exchange::wants_single_copy(const Receive& receive, const Announcement& sender) const {
  return sender.suits_single_copy && !receive.location.on_device() &&
         settings_.single_copy != Choice::off && receive.peer->process->allows_copies();
}

void Exchange::start_single_copy(Receive& receive, const Announcement& sender) {
  Peer& peer = *receive.peer;
  receive.remote_data = sender.address;
  receive.read_end = readers_share(receive.envelope.size, receive.owner_busy, sender.owner_busy);
  receive.awaits_write = receive.read_end < receive.envelope.size;
  if (receive.awaits_write) {
    const auto address = reinterpret_cast<uint64_t>(receive.data);
    send_note(peer, {.size = receive.read_end, .tag = receive.id, .kind = Kind::write_payload},
              bytes_of(address));
  }
  peer.reads.push_back(receive);
}

void Exchange::copy_to_self(Receive& receive, const Announcement& sender) {
  const int device = receive.location.on_device() ? receive.location.device : sender.device;
  if (device == Location::host) {
    receive.remote_data = sender.address;
    receive.read_end = receive.envelope.size;
    return self_->reads.push_back(receive);
  }
  gpus_[device].copy(receive.data, reinterpret_cast<const std::byte*>(sender.address),
                     receive.envelope.size);
  receive.owes_done = true;
  await_gpu(receive, device);
}

void Exchange::read_some(Receive& receive) {
  Peer& peer = *receive.peer;
  const size_t bytes = std::min(receive.read_end - receive.moved, largest_piece);
  std::byte* target = receive.data + receive.moved;
  const uint64_t source = receive.remote_data + receive.moved;
  if (&peer == self_) {
    std::memmove(target, reinterpret_cast<const std::byte*>(source), bytes);
  } else if (!peer.process->read(target, source, bytes)) {
    receive.copy_refused = true;
  }
  receive.moved += bytes;
  if (!receive.copy_refused && receive.moved < receive.read_end) return;
  receive.Linked<Work>::unlink();
  if (!receive.copy_refused) {
    release_sender(receive, &peer == self_ ? FERRY_PATH_SELF : FERRY_PATH_CMA);
  }
  conclude_single_copy(receive);
}

void Exchange::write_some(Send& send) {
  Process& process = *send.peer->process;
  const size_t bytes = std::min(send.bytes - send.moved, largest_piece);
  const bool written = process.allows_copies() &&
                       process.write(send.data + send.moved, send.remote_data + send.moved, bytes);
  send.moved += bytes;
  if (written && send.moved < send.bytes) return;
  send.Linked<Work>::unlink();
  if (!written) send.write_refused = send.awaits_reply = true;
  reply(*send.peer, written ? Kind::written : Kind::write_refused, send.id);
  finish_if_released(send);
}

void Exchange::on_written(Peer& peer, const Envelope& envelope) {
  Receive* receive = find_matched(peer, envelope.tag);
  if (receive == nullptr) return;  // aborted
  receive->awaits_write = false;
  if (envelope.kind == Kind::write_refused) {
    receive->copy_refused = true;
    peer.process->stop_copies();
  }
  conclude_single_copy(*receive);
}

void Exchange::conclude_single_copy(Receive& receive) {
  if (receive.working() || receive.awaits_write) return;
  if (receive.copy_refused) return request_stream(receive);
  finish(receive, Outcome::delivered);
}

}  // namespace ferry
