// A rank's announced message to itself is one copy, on the host or on a GPU.
//
//   send:     announced, until the Release
//   receive:  copying_locally
#pragma once

#include "message/paths/path.hpp"

namespace ferry {

class LocalPath : Path {
 public:
  explicit LocalPath(const Path& shared) : Path(shared) {}

  void start(Receive& receive, const Announcement& sender) {
    const int device = receive.location.on_device() ? receive.location.device : sender.device;
    receive.state = State::copying_locally;
    receive.gpu = nullptr;
    if (device == Location::host) return receive.peer->reads.push_back(receive);
    const auto* source = reinterpret_cast<const std::byte*>(sender.buffer.address);
    gpus_[device].copy(receive.data, source, receive.envelope.size);
    await_gpu(on_gpus_, receive, gpus_[device]);
  }

  // In parts, so that deadlines and other transfers stay alive during a huge copy.
  void copy_some(Receive& receive) {
    const size_t bytes = std::min(receive.envelope.size - receive.moved, 8 * MiB);
    const Send& send = *transfers_.find_send(*receive.peer, receive.id);
    copy_between(receive.rest(), {send.view, send.data, receive.moved}, bytes);
    receive.moved += bytes;
    if (receive.moved == receive.envelope.size) finish(receive);
  }

  bool waits_for_gpu() const { return !on_gpus_.empty(); }
  bool poll() {
    return poll_gpus(on_gpus_, [&](Receive& receive) { finish(receive); });
  }

 private:
  void finish(Receive& receive) {
    release_sender(receive, FERRY_PATH_SELF);
    transfers_.finish(receive);
  }

  List<Receive> on_gpus_;
};

}  // namespace ferry
