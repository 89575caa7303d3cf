#pragma once

#include <memory>

#include "transport/network.hpp"

namespace ferry {

// On a node with more ranks than this, a worker for each neighbour would cost too much, so none is
// made.
inline constexpr size_t most_ucx_neighbours = 32;

struct UcxJob {
  int rank = 0;
  size_t ranks = 1;
  std::vector<int> ranks_on_node;
  // A value for UCX_NET_DEVICES, or empty for the user's. Opened only if some rank needs it.
  std::string devices;
  enum class Neighbours : uint8_t { not_at_all, for_device_memory, for_everything } neighbours{};
};

std::unique_ptr<Network> open_ucx_network(const UcxJob& job);

// These heed UCX_TLS.
bool ucx_may_use_tcp();
bool ucx_may_share_memory();
// Returns `wanted`, such as mlx5_0:1, if UCX can drive it. If `wanted` is empty, returns the first
// port that UCX can drive. Otherwise returns "".
std::string rdma_port_for_ucx(const std::string& wanted = "");

const char* ucx_version();

}  // namespace ferry
