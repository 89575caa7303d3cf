#include "transport/ucx/lanes.hpp"

#include <algorithm>
#include <cstdio>
#include <sstream>

#include "base/types.hpp"

namespace ferry {

// #   lane[1]:  6:rc_mlx5/mlx5_0:1.0 md[4]  -> md[4]/ib/sysdev[255] rma_bw#0 am am_bw#0
std::vector<Lane> parse_lanes(std::string_view text) {
  std::vector<Lane> lanes;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    char transport[32] = {};
    Lane lane;
    // NOLINTNEXTLINE(cert-err34-c): a line that does not fit is skipped
    if (sscanf(line.c_str(), "# lane[%*u]: %*u:%31[^/]/%*s md[%u]", transport,
               &lane.memory_domain) != 2) {
      continue;
    }
    lane.transport = transport;
    lane.carries_messages = (line + ' ').find(" am ") != line.npos;
    lane.carries_rendezvous = line.find(" rma_bw#") != line.npos;
    lanes.push_back(std::move(lane));
  }
  return lanes;
}

DeviceReach device_reach_of(const std::vector<Lane>& lanes, uint64_t registering_domains) {
  DeviceReach reach;
  for (const Lane& lane : lanes) {
    const bool registers =
        lane.memory_domain < 64 && (registering_domains >> lane.memory_domain & 1) != 0;
    if (!lane.carries_rendezvous || !registers) continue;
    reach.by_handle |= lane.transport == "cuda_ipc";
    // These copy within one process.
    reach.by_nic |= !lane.transport.starts_with("cuda_") && lane.transport != "gdr_copy";
  }
  return reach;
}

size_t segment_bytes_of(const std::vector<Lane>& lanes, size_t smallest) {
  constexpr size_t usual = 8256;
  const auto lane = std::ranges::find_if(lanes, &Lane::carries_messages);
  if (lane == lanes.end()) return smallest;
  const std::string& name = lane->transport;
  if (name == "tcp") return 63 * KiB + 64;
  const bool is_usual =
      name.starts_with("rc_") || name.starts_with("dc_") || name == "sysv" || name == "posix";
  // Datagram transports have one MTU, and so are the smallest.
  return is_usual ? usual : smallest;
}

}  // namespace ferry
