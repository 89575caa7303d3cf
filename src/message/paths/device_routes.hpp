// Whether a payload in device memory can go through the network, or has to be staged, and why.
//
// UCX is given device memory only where it moves it directly. Anywhere else it would make a
// blocking copy for every 8 KiB.
#pragma once

#include <ferry/inspect.h>

#include <optional>
#include <vector>

#include "base/settings.hpp"
#include "gpu/sharing.hpp"
#include "transport/network.hpp"

namespace ferry {

enum class Route : uint8_t {
  unknown,
  by_handle,
  by_nic,
  // Staged, because:
  staging_asked,
  network_lacks_cuda,
  device_was_reset,
  no_direct_lane,
  handle_refused,
  other_side_on_host,
  too_short_to_relay,
};

constexpr bool is_direct(Route route) {
  return route == Route::by_handle || route == Route::by_nic;
}

// What is known about the way between this rank's GPUs and a peer's.
struct DeviceLink {
  struct TheirGpu {
    int device;
    std::optional<IpcHandle> sample;
    std::vector<std::optional<bool>> opens;  // by this rank's device
  };

  std::optional<DeviceReach> reach;
  std::vector<int> introduced;  // this rank's devices, whose samples the peer has
  std::vector<TheirGpu> theirs;

  // Of the latest payload from the peer into device memory.
  Route route = Route::unknown;
  bool relayed = false;

  // `handle` is empty if the peer could export none.
  void add_sample(int device, Bytes handle) {
    theirs.push_back(
        {device, handle.empty() ? std::nullopt : std::optional(read_as<IpcHandle>(handle)), {}});
  }
  ferry_path path() const;
  const char* reason() const;
};

class DeviceRoutes {
 public:
  // One side of a transfer.
  struct End {
    int peer;  // in the world
    bool peer_on_node;
    int device;
    size_t bytes;
    bool plain;
  };

  DeviceRoutes(const Settings& settings, Network& network, Gpus& gpus);

  bool network_has_cuda() const { return !obstacle_; }

  // As far as this side can tell alone.
  Route propose(DeviceLink& link, const End& own);
  // The receiver's decision on the sender's proposal. `their_device` may be Location::host.
  Route decide(DeviceLink& link, const End& own, Route proposed, int their_device);

 private:
  bool opens_handles_of(DeviceLink& link, int their_device, int own_device);

  Network& network_;
  Gpus& gpus_;
  std::optional<Route> obstacle_;  // to every payload
};

}  // namespace ferry
