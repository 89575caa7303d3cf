// Payloads that go straight from the sender's buffer to the receiver's, on one node: through a
// mapping where the other side's buffer came from ferry_alloc, or else by the kernel.
//
// The receiver reads a first share while the sender writes the rest. If either is refused, the
// whole payload is streamed instead, and that pair does not try again.
#include "message/exchange.hpp"

namespace ferry {
namespace {

// These keep deadlines and other transfers alive during a huge copy.
constexpr size_t kernel_piece = 8 * MiB;
constexpr size_t mapped_piece = 256 * KiB;

RemoteBuffer address_of(const Transfer& transfer, size_t bytes) {
  return {reinterpret_cast<uint64_t>(transfer.data),
          Heap::of_this_process().find(transfer.data, bytes)};
}

}  // namespace

// As a rule the slots are faster, at any size.
bool Exchange::gains_from_the_kernel(const Send& send) const {
  if (send.publication != nullptr || send.envelope.op != 0) return false;
  // Slots for all neighbours at once would overflow a cache that several ranks take turns with.
  if (roster_.crowded()) return send.bytes * (neighbours_.size() - 1) >= MiB;
  // A shorter one is kept in its slots, and a quick enough writer beats the kernel anyway.
  return send.announcement.repeated && send.bytes >= 2 * MiB &&
         !shm_.fills_slots_without_fetching({send.data, send.bytes});
}

// Gives whether the receiver should get to choose even if the payload could travel at once.
bool Exchange::consider_single_copy(Send& send) {
  Peer& peer = *send.peer;
  if (peer.neighbour == nullptr || &peer == self_ || send.location.on_device() ||
      settings_.single_copy == Choice::off) {
    return false;
  }
  Announcement& says = send.announcement;
  says.allows_single_copy = true;
  says.buffer = address_of(send, send.bytes);
  says.published = send.publication != nullptr;
  says.repeated = !outgrows_the_cache(send.bytes) && repeats_.is_repeat({send.data, send.bytes});
  says.suits_kernel = (settings_.single_copy == Choice::on || gains_from_the_kernel(send)) &&
                      peer.process->allows_copies();
  // A program's own short send should not wait for its receive in some memory and not in other.
  const bool may_wait = send.envelope.collective() || send.bytes >= peer.eager_limit ||
                        settings_.single_copy == Choice::on;
  const bool may_be_mapped =
      says.buffer.in_heap && !(says.repeated && shm_.is_far(*peer.neighbour));
  return may_wait && (may_be_mapped || says.suits_kernel);
}

// Gives whether it has begun one.
bool Exchange::try_single_copy(Receive& receive, const Announcement& sender) {
  if (!sender.allows_single_copy || receive.location.on_device() ||
      settings_.single_copy == Choice::off) {
    return false;
  }
  Peer& peer = *receive.peer;
  const size_t bytes = receive.envelope.size;
  const RemoteBuffer own = address_of(receive, bytes);
  const auto* source = reinterpret_cast<const std::byte*>(sender.buffer.address);
  receive.choice =
      choose_copy({.bytes = bytes,
                   .uncached = receive.stores == Stores::streaming,
                   .reader_maps = peer.process->heap.reach(sender.buffer.in_heap, bytes) != nullptr,
                   .writer_maps = own.in_heap && !peer.refuses_to_write,
                   .kernel_copies = sender.suits_kernel && peer.process->allows_copies(),
                   .reduces = receive.fusion.reduction != nullptr,
                   .repeated = sender.repeated,
                   .published = sender.published,
                   .sender_busy = sender.owner_busy,
                   .receiver_busy = receive.owner_busy,
                   .far = shm_.is_far(*peer.neighbour),
                   .writes_unfetched = overwrites_without_fetching(receive.data, source, bytes),
                   .forced = settings_.single_copy == Choice::on});
  const CopyChoice& choice = receive.choice;
  if (!choice.single_copy) return false;

  receive.remote = sender.buffer;
  receive.awaits_write = choice.read_bytes < bytes;
  if (receive.awaits_write) {
    send_note(peer,
              {.size = choice.read_bytes,
               .tag = receive.id,
               .kind = Kind::write_payload,
               .op = choice.writers_stores == Stores::streaming},
              bytes_of(own));
  }
  peer.reads.push_back(receive);
  return true;
}

void Exchange::copy_to_self(Receive& receive, const Announcement& sender) {
  const int device = receive.location.on_device() ? receive.location.device : sender.device;
  if (device == Location::host) {
    receive.remote = sender.buffer;
    receive.choice.read_bytes = receive.envelope.size;
    return self_->reads.push_back(receive);
  }
  gpus_[device].copy(receive.data, reinterpret_cast<const std::byte*>(sender.buffer.address),
                     receive.envelope.size);
  receive.owes_done = true;
  await_gpu(receive, device);
}

void Exchange::read_some(Receive& receive) {
  Peer& peer = *receive.peer;
  const size_t left = receive.choice.read_bytes - receive.moved;
  std::byte* target = receive.data + receive.moved;
  const uint64_t address = receive.remote.address + receive.moved;
  size_t bytes = std::min(left, kernel_piece);
  ferry_path path = FERRY_PATH_MAPPED;
  if (&peer == self_) {
    path = FERRY_PATH_SELF;
    std::memmove(target, reinterpret_cast<const std::byte*>(address), bytes);
  } else if (const std::byte* source =
                 peer.process->heap.reach(receive.remote.in_heap, receive.envelope.size)) {
    bytes = std::min(left, mapped_piece);
    receive.store_on_host({source + receive.moved, bytes});
  } else if (left > 0 || !Heap::of_this_process().find(receive.data, receive.envelope.size)) {
    // With no share to read, the receiver's own buffer shows how the sender will write.
    path = FERRY_PATH_CMA;
    receive.copy_refused |= !peer.process->read(target, address, bytes);
  }
  receive.moved += bytes;
  if (!receive.copy_refused && bytes < left) return;
  receive.Linked<Work>::unlink();
  if (!receive.copy_refused) release_sender(receive, path);
  conclude_single_copy(receive);
}

void Exchange::write_some(Send& send) {
  Process& process = *send.peer->process;
  const std::byte* source = send.data + send.moved;
  size_t bytes = std::min(send.bytes - send.moved, kernel_piece);
  bool written = true;
  if (std::byte* target = process.heap.reach(send.remote.in_heap, send.bytes)) {
    bytes = std::min(bytes, mapped_piece);
    copy_with(send.stores, target + send.moved, source, bytes);
  } else {
    written =
        process.allows_copies() && process.write(source, send.remote.address + send.moved, bytes);
  }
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
    receive->copy_refused = peer.refuses_to_write = true;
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
