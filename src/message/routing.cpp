// The two sides agree on a device payload's route: the sender proposes, and the receiver decides.
#include "message/exchange.hpp"

namespace ferry {
namespace {

DeviceRoutes::End end_of_route(const Transfer& transfer) {
  const Peer& peer = *transfer.peer;
  return {peer.rank, peer.process != nullptr, transfer.location.device, transfer.envelope.size,
          !transfer.needs_relay};
}

}  // namespace

// Gives false if there is no room yet for what the receiver needs in order to decide.
bool Exchange::propose_route(Send& send) {
  Peer& peer = *send.peer;
  if (&peer == self_) return true;
  send.needs_relay = routes_.network_has_cuda() && !is_plain_allocation(send.data);
  // Asking what the network can do opens a connection, which both sides have to poll to complete.
  network_matters_ |= routes_.network_has_cuda();
  send.announcement.needs_relay = send.needs_relay;
  send.announcement.route = routes_.propose(peer.device_link, end_of_route(send));

  const int device = send.location.device;
  std::vector<int>& introduced = peer.device_link.introduced;
  if (send.announcement.route != Route::by_handle || std::ranges::count(introduced, device) > 0) {
    return true;
  }
  const std::optional<IpcHandle> sample = export_sample(gpus_[device]);
  if (try_send(peer, {.root = device, .kind = Kind::gpu_sample},
               sample ? Bytes(*sample) : Bytes()) == no_room) {
    return false;
  }
  introduced.push_back(device);
  return true;
}

void Exchange::on_gpu_sample(Peer& peer, const Envelope& envelope, Bytes handle) {
  peer.device_link.theirs.push_back(
      {envelope.root,
       handle.empty() ? std::nullopt : std::optional(read_as<IpcHandle>(handle)),
       {}});
}

// Gives whether the network is to move the payload.
bool Exchange::decide_route(Receive& receive, const Opening& opening) {
  const Announcement& sender = opening.announcement;
  // Only host memory, and device memory that a NIC reaches, is offered unasked.
  const Route proposed = opening.offer != nullptr ? Route::by_nic : sender.route;
  receive.relayed = sender.needs_relay;
  network_matters_ |= sender.device != Location::host && routes_.network_has_cuda();
  if (!receive.location.on_device()) return proposed == Route::by_nic;

  receive.needs_relay = routes_.network_has_cuda() && !is_plain_allocation(receive.data);
  receive.relayed |= receive.needs_relay;
  DeviceLink& link = opening.peer.device_link;
  link.route = routes_.decide(link, end_of_route(receive), proposed, sender.device);
  link.relayed = receive.relayed;
  return is_direct(link.route);
}

void Exchange::notice_staging() {
  if (routes_.network_has_cuda() || std::exchange(staging_noticed_, true)) return;
  if (settings_.cuda == CudaChoice::staged || network_path_ != FERRY_PATH_UCX ||
      !shm_.first_on_node_to_say(Notice::staging)) {
    return;
  }
  warn(
      "UCX has no CUDA support here, so device buffers are staged through host memory; a UCX "
      "built with CUDA is faster, and FERRY_CUDA=staged silences this");
}

}  // namespace ferry
