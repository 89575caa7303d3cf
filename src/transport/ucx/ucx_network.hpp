#pragma once

#include <memory>

#include "transport/network.hpp"

namespace ferry {

struct UcxJob {
  std::string devices;  // a value for UCX_NET_DEVICES, or empty to leave the choice to UCX
  // UCX weighs transports by these: RC takes memory and NIC cache for each peer, and DC does not.
  size_t ranks = 1;
  size_t ranks_on_node = 1;
};

std::unique_ptr<Network> open_ucx_network(const UcxJob& job);

const char* ucx_version();

}  // namespace ferry
