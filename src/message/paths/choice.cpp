#include "message/paths/choice.hpp"

namespace ferry {
namespace {

DeviceRoutes::End end_of_route(const Transfer& transfer, bool needs_relay) {
  const Peer& peer = *transfer.peer;
  return {peer.rank, peer.process != nullptr, transfer.location.device, transfer.envelope.size,
          !needs_relay};
}

}  // namespace

ChosenPath PathChoice::choose(Receive& receive, const Announcement& sender, bool offered) {
  if (receive.envelope.size == 0) return {ChosenPath::none};
  if (receive.peer == &links_.self()) return {ChosenPath::local};
  // Only host memory, and device memory that a NIC reaches, is offered unasked.
  if (goes_through_network(receive, sender, offered ? Route::by_nic : sender.route))
    return {offered && !receive.needs_relay ? ChosenPath::direct_whole : ChosenPath::direct_pieces};
  const CopyChoice shares = shares_of_single_copy(receive, sender);
  return {shares.single_copy ? ChosenPath::single_copy : ChosenPath::stream, shares};
}

bool PathChoice::goes_through_network(Receive& receive, const Announcement& sender,
                                      Route proposed) {
  const bool on_device = receive.location.on_device();
  const bool has_cuda = routes_.network_has_cuda();
  receive.needs_relay = on_device && has_cuda && !is_plain_allocation(receive.data);
  receive.relayed = sender.needs_relay || receive.needs_relay;
  links_.network_is_needed |= sender.device != Location::host && has_cuda;
  if (!on_device) return proposed == Route::by_nic;
  DeviceLink& link = receive.peer->device_link;
  link.route =
      routes_.decide(link, end_of_route(receive, receive.needs_relay), proposed, sender.device);
  link.relayed = receive.relayed;
  return is_direct(link.route);
}

CopyChoice PathChoice::shares_of_single_copy(const Receive& receive,
                                             const Announcement& sender) const {
  const Choice setting = links_.settings().single_copy;
  if (!sender.allows_single_copy || receive.location.on_device() || setting == Choice::off)
    return {};
  Peer& peer = *receive.peer;
  const size_t bytes = receive.envelope.size;
  const auto* source = reinterpret_cast<const std::byte*>(sender.buffer.address);
  return choose_copy(
      {.bytes = bytes,
       .uncached = receive.stores == Stores::streaming,
       .reader_maps = peer.process->heap.reach(sender.buffer.in_heap, bytes) != nullptr,
       .writer_maps = remote_buffer_of(receive, bytes).in_heap && !peer.refuses_to_write,
       .kernel_copies = sender.suits_kernel && peer.process->allows_copies(),
       .reduces = receive.fusion.reduction != nullptr,
       .repeated = sender.repeated,
       .published = sender.published,
       .sender_busy = sender.owner_busy,
       .receiver_busy = receive.owner_busy,
       .far = links_.shm().is_far(*peer.neighbour),
       .writes_unfetched = overwrites_without_fetching(receive.data, source, bytes),
       .forced = setting == Choice::on});
}

// Fills in that part of the announcement. Returns whether the receiver should get to choose even
// if the payload could go eagerly.
bool PathChoice::proposes_single_copy(Send& send) {
  Peer& peer = *send.peer;
  const Choice setting = links_.settings().single_copy;
  if (peer.neighbour == nullptr || &peer == &links_.self() || send.location.on_device() ||
      setting == Choice::off) {
    return false;
  }
  Announcement& says = send.announcement;
  says.allows_single_copy = true;
  says.buffer = remote_buffer_of(send, send.bytes);
  says.published = send.publication != nullptr;
  says.repeated = !outgrows_the_cache(send.bytes) && repeats_.is_repeat({send.data, send.bytes});
  says.suits_kernel =
      (setting == Choice::on || gains_from_the_kernel(send)) && peer.process->allows_copies();
  // Whether a program's own send waits for its receive must not depend on the kind of memory.
  const bool may_wait =
      send.envelope.collective() || send.bytes >= peer.eager_limit || setting == Choice::on;
  const bool may_be_mapped =
      says.buffer.in_heap && !(says.repeated && links_.shm().is_far(*peer.neighbour));
  return may_wait && (may_be_mapped || says.suits_kernel);
}

// As a rule, two copies through the slots are faster than the kernel's one, at any size.
bool PathChoice::gains_from_the_kernel(const Send& send) const {
  if (send.publication != nullptr || send.envelope.op != 0) return false;
  // Slots for all neighbours at once would overflow a cache that several ranks take turns with.
  if (links_.roster().crowded()) return send.bytes * (links_.neighbours().size() - 1) >= MiB;
  // An unchanged payload may still be in the receiver's cache. A shorter one stays in its slots.
  return send.announcement.repeated && send.bytes >= 2 * MiB &&
         !links_.shm().fills_slots_without_fetching({send.data, send.bytes});
}

bool PathChoice::propose_route(Send& send) {
  Peer& peer = *send.peer;
  if (&peer == &links_.self()) return true;
  Announcement& says = send.announcement;
  says.needs_relay = routes_.network_has_cuda() && !is_plain_allocation(send.data);
  // Asking what the network can do opens a connection, which both sides have to poll to complete.
  links_.network_is_needed |= routes_.network_has_cuda();
  says.route = routes_.propose(peer.device_link, end_of_route(send, says.needs_relay));

  const int device = send.location.device;
  std::vector<int>& introduced = peer.device_link.introduced;
  if (says.route != Route::by_handle || std::ranges::count(introduced, device) > 0) return true;
  const std::optional<IpcHandle> sample = export_sample(gpus_[device]);
  const Bytes handle = sample ? Bytes(*sample) : Bytes();
  if (links_.try_send(peer, envelope_of(GpuSample{device}), handle) == no_room) return false;
  introduced.push_back(device);
  return true;
}

}  // namespace ferry
