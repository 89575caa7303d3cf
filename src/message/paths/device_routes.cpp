#include "message/paths/device_routes.hpp"

#include <algorithm>

namespace ferry {
namespace {

// Up to here a copy's time is all latency, and staging takes two copies where a relay takes three.
constexpr size_t longest_unrelayed = 64 * KiB;

}  // namespace

ferry_path DeviceLink::path() const {
  if (!is_direct(route)) return FERRY_PATH_STAGED;
  return relayed ? FERRY_PATH_RELAYED : FERRY_PATH_UCX_CUDA;
}

const char* DeviceLink::reason() const {
  switch (route) {
    case Route::by_handle:
      return relayed ? "cuda_ipc links the GPUs, but can be trusted with plain allocations only"
                     : "cuda_ipc links the GPUs";
    case Route::by_nic:
      return relayed
                 ? "GPUDirect RDMA reaches the GPU, but can be trusted with plain allocations only"
                 : "GPUDirect RDMA reaches the GPU";
    case Route::staging_asked: return "FERRY_CUDA is staged";
    case Route::network_lacks_cuda: return "the transport has no CUDA support";
    case Route::device_was_reset: return "a device was reset, which UCX's caches do not survive";
    case Route::no_direct_lane: return "UCX has neither cuda_ipc nor GPUDirect RDMA for this pair";
    case Route::handle_refused: return "the GPUs cannot open each other's memory";
    case Route::other_side_on_host: return "the other side's buffer is in host memory";
    case Route::too_short_to_relay: return "a short message is staged sooner than it is relayed";
    case Route::unknown: break;
  }
  return nullptr;
}

DeviceRoutes::DeviceRoutes(const Settings& settings, Network& network, Gpus& gpus)
    : network_(network), gpus_(gpus) {
  if (settings.cuda != CudaChoice::automatic) {
    obstacle_ = Route::staging_asked;
  } else if (!network.moves_device_memory()) {
    obstacle_ = Route::network_lacks_cuda;
  }
}

Route DeviceRoutes::propose(DeviceLink& link, const End& own) {
  if (obstacle_) return *obstacle_;
  Gpu& gpu = gpus_[own.device];
  // UCX would go on using its mappings of the peers' memory, which the reset has undone.
  if (gpus_.any_was_reset()) return Route::device_was_reset;
  if (!link.reach) {
    const ContextScope scope(gpu);
    link.reach = network_.device_reach(own.peer, sample_of(gpu));
  }
  // Between nodes, cuda_ipc takes only memory with a fabric handle.
  const bool by_handle = link.reach->by_handle && own.peer_on_node;
  if (!by_handle && !link.reach->by_nic) return Route::no_direct_lane;
  if (!own.plain && own.bytes <= longest_unrelayed) return Route::too_short_to_relay;
  return by_handle ? Route::by_handle : Route::by_nic;
}

Route DeviceRoutes::decide(DeviceLink& link, const End& own, Route proposed, int their_device) {
  if (!is_direct(proposed)) return proposed;
  const Route route = propose(link, own);
  if (route != Route::by_handle) return route;
  const bool from_host = their_device == Location::host;
  if (!from_host && opens_handles_of(link, their_device, own.device)) return Route::by_handle;
  if (link.reach->by_nic) return Route::by_nic;
  return from_host ? Route::other_side_on_host : Route::handle_refused;
}

bool DeviceRoutes::opens_handles_of(DeviceLink& link, int their_device, int own_device) {
  const auto theirs = std::ranges::find(link.theirs, their_device, &DeviceLink::TheirGpu::device);
  if (theirs == link.theirs.end() || !theirs->sample) return false;
  const auto index = static_cast<size_t>(own_device);
  if (index >= theirs->opens.size()) theirs->opens.resize(index + 1);
  std::optional<bool>& opens = theirs->opens[index];
  if (!opens) opens = can_open(gpus_[own_device], *theirs->sample);
  return *opens;
}

}  // namespace ferry
