#include "message/paths/staged.hpp"

namespace ferry {

bool StagedPath::send_fragments(Send& send) {
  Peer& peer = *send.peer;
  if (!peer.downloading) {
    peer.download.start(gpus_[send.location.device], send.data, send.bytes);
    peer.downloading = true;
    ++downloads_;
  }
  for (int i = 0; i < fragments_per_turn && send.moved < send.bytes; ++i) {
    const Bytes ready = peer.download.ready();
    if (ready.empty()) break;
    const size_t sent = links_.try_send(peer, envelope_of(Fragment{send.id}), ready);
    if (sent == no_room) break;
    peer.download.consume(sent);
    send.moved += sent;
  }
  if (send.moved < send.bytes) return false;
  stop_download(peer);
  return true;
}

void StagedPath::stop_download(Peer& peer) {
  if (!std::exchange(peer.downloading, false)) return;
  peer.download.stop();
  --downloads_;
}

void StagedPath::store(Receive& receive, Bytes payload) {
  const int device = receive.location.device;
  gpus_[device].upload({receive.data, receive.envelope.size}, receive.moved, payload);
  receive.moved += payload.size();
  if (receive.moved < receive.envelope.size) return;
  links_.count(links_.path_to(*receive.peer), receive.moved);
  count(receive.moved);
  if (receive.owner_awaits_gpu) return transfers_.finish(receive);
  receive.state = State::uploading;
  await_gpu(uploading_, receive, gpus_[device]);
}

void StagedPath::count(size_t bytes) {
  links_.count(FERRY_PATH_STAGED, bytes);
  if (links_.network_has_cuda() || std::exchange(has_warned_, true)) return;
  if (links_.settings().cuda == CudaChoice::staged || links_.network().path() != FERRY_PATH_UCX ||
      !links_.shm().first_on_node_to_say(Notice::staging)) {
    return;
  }
  warn(
      "UCX has no CUDA support here, so device buffers are staged through host memory; a UCX "
      "built with CUDA is faster, and FERRY_CUDA=staged silences this");
}

}  // namespace ferry
