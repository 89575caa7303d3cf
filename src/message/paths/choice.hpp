// Which path a payload takes. The sender only decides whether to wait for the receive, and says
// what it could do. The receiver, which knows both buffers, chooses.
#pragma once

#include "message/paths/copy_choice.hpp"
#include "message/paths/single_copy.hpp"
#include "transport/shm/repeat_detector.hpp"

namespace ferry {

struct ChosenPath {
  enum Which : uint8_t { none, local, direct_whole, direct_pieces, single_copy, stream } which;
  size_t bytes_to_read = 0;  // in a single copy
};

class PathChoice : Path {
 public:
  explicit PathChoice(const Path& shared)
      : Path(shared), routes_(links_.settings(), links_.network(), gpus_) {}

  // As it is posted. Whether it must wait for its receive even if there is credit.
  bool needs_rendezvous(Send& send) {
    send.announcement = {};
    return (send.bytes >= shortest_long_copy && proposes_single_copy(send)) ||
           send.bytes > send.peer->eager_limit || send.location.on_device() || send.synchronous;
  }
  // For device memory. Returns false if the link has no room yet for what the receiver needs.
  bool propose_route(Send& send);

  // For a receive that has matched an announcement or an offer.
  ChosenPath choose(Receive& receive, const Announcement& sender, bool offered);

 private:
  bool proposes_single_copy(Send& send);
  bool goes_through_network(Receive& receive, const Announcement& sender, Route proposed);
  std::optional<size_t> share_of_single_copy(const Receive& receive,
                                             const Announcement& sender) const;

  DeviceRoutes routes_;
  RepeatDetector repeats_;  // of whole payloads
};

}  // namespace ferry
