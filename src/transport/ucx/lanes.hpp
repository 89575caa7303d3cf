// The transports that UCX has chosen for an endpoint, which it calls lanes. No call of UCX's gives
// their roles, so they are read from what it prints.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "transport/network.hpp"

namespace ferry {

struct Lane {
  std::string transport;  // as in UCX_TLS
  unsigned memory_domain = 0;
  bool carries_messages = false;
  bool carries_rendezvous = false;
};

// From the text of ucp_ep_print_info. Skips what it cannot read.
std::vector<Lane> parse_lanes(std::string_view text);

// `registering_domains` has a bit for each memory domain that can register device memory.
DeviceReach device_reach_of(const std::vector<Lane>& lanes, uint64_t registering_domains);

// The longest active message, headers included, that arrives in one piece. UCX reassembles a longer
// one in the heap. `smallest` is a size that fits all of the worker's transports.
size_t segment_bytes_of(const std::vector<Lane>& lanes, size_t smallest);

}  // namespace ferry
