#include "message/paths/choice.hpp"

namespace ferry {
namespace {

DeviceRoutes::End end_of_route(const Transfer& transfer, bool needs_relay) {
  const Peer& peer = *transfer.peer;
  return {peer.rank, peer.process != nullptr, transfer.location.device, transfer.envelope.size,
          !needs_relay};
}

// Of the reduction or the window of sends that this one is a part of, as far as the sender can
// tell.
size_t bytes_of_whole(const Send& send) {
  const Envelope& envelope = send.envelope;
  if (!envelope.collective()) return send.peer->open_transfers * send.bytes;
  return reduces(envelope.operation) ? envelope.count * element_bytes(envelope.dtype) : 0;
}

}  // namespace

ChosenPath PathChoice::choose(Receive& receive, const Announcement& sender, bool offered) {
  if (receive.envelope.size == 0) return {ChosenPath::none};
  if (receive.peer == &links_.self()) {
    const bool strided = receive.view != nullptr || sender.is_strided;
    const bool on_device = receive.location.on_device() || sender.device != Location::host;
    return {strided && on_device ? ChosenPath::stream : ChosenPath::local};
  }
  if (receive.view != nullptr) return {ChosenPath::stream};
  // Only host memory, and device memory that a NIC reaches, is offered unasked.
  if (!sender.is_strided &&
      goes_through_network(receive, sender, offered ? Route::by_nic : sender.route))
    return {offered && !receive.needs_relay ? ChosenPath::direct_whole : ChosenPath::direct_pieces};
  const std::optional<size_t> share = share_of_single_copy(receive, sender);
  return {share ? ChosenPath::single_copy : ChosenPath::stream, share.value_or(0)};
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

std::optional<size_t> PathChoice::share_of_single_copy(const Receive& receive,
                                                       const Announcement& sender) const {
  const Choice setting = links_.settings().single_copy;
  if (!sender.allows_single_copy || receive.location.on_device() || setting == Choice::off)
    return std::nullopt;
  Peer& peer = *receive.peer;
  const size_t bytes = receive.envelope.size;
  const CopyRoute route = sender.stamp.way.route();
  return bytes_to_read(
      route, {.bytes = bytes,
              .reader_maps = peer.process->heap.reach(sender.buffer.in_heap, bytes) != nullptr,
              .writer_maps = remote_buffer_of(receive, bytes).in_heap && !peer.refuses_to_write,
              .kernel_copies = route != CopyRoute::slots && peer.process->allows_copies(),
              .reduces = receive.fusion.reduction != nullptr,
              .published = sender.published,
              .forced = setting == Choice::on});
}

// Fills in the way to copy, and that part of the announcement. Returns whether the receiver should
// get to choose even if the payload could go eagerly.
bool PathChoice::proposes_single_copy(Send& send) {
  Peer& peer = *send.peer;
  if (peer.neighbour == nullptr || &peer == &links_.self() || send.location.on_device() ||
      send.view)
    return false;
  const Choice setting = links_.settings().single_copy;
  const bool collective = send.envelope.collective();
  Announcement& says = send.announcement;
  says.published = send.publication != nullptr;
  says.allows_single_copy = setting != Choice::off && send.bytes >= smallest_single_copy;
  CopyCase subject{send.bytes, send.envelope.operation};
  if (says.allows_single_copy) {
    says.buffer = remote_buffer_of(send, send.bytes);
    subject.mapped = static_cast<bool>(says.buffer.in_heap);
    subject.in_long_call = bytes_of_whole(send) > 2 * longest_kept;
    subject.repeated = send.bytes <= longest_kept && !subject.in_long_call &&
                       repeats_.is_repeat({send.data, send.bytes});
  }
  subject.among_others = collective ? says.published : peer.open_transfers > 0;
  says.stamp = links_.shm().choose_copy(*peer.neighbour, subject);
  // Whether a program's own send waits for its receive must not depend on what is measured.
  const bool may_wait = collective || send.bytes >= peer.eager_limit || setting == Choice::on;
  return may_wait && says.stamp.way.route() != CopyRoute::slots &&
         (subject.mapped || peer.process->allows_copies());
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
