// What Ferry concludes from UCX's lanes on fabrics that no test machine has.
#include "transport/ucx/lanes.hpp"

#include <gtest/gtest.h>

namespace ferry {
namespace {

std::vector<Lane> lanes_over(const std::string& message_lane) {
  return parse_lanes(
      "#\n# UCP endpoint\n#               peer: <no debug data>\n"
      "#                 lane[0]:  9:" +
      message_lane +
      ".0 md[4]  -> md[4]/ib/sysdev[255] am am_bw#0\n"
      "#                 lane[1]: 12:rc_mlx5/mlx5_1:1.0 md[5]  -> md[5]/ib/sysdev[2] rma_bw#0\n"
      "#                 lane[2]:  3:cuda_ipc/cuda.0 md[7]  -> md[7]/cuda_ipc/sysdev[0] rma_bw#1\n"
      "#                 lane[3]:  2:cuda_copy/cuda.0 md[6]  -> md[6]/cuda_cpy/sysdev[0] rma_bw#2\n"
      "#                 am_send: 0..<egr/short>..2039..<egr/bcopy>..(inf)\n");
}

TEST(Lanes, ReachDeviceMemoryOnlyIfARendezvousLaneCanRegisterIt) {
  const auto reach = [](uint64_t domains) {
    const DeviceReach found = device_reach_of(lanes_over("rc_mlx5/mlx5_0:1"), domains);
    return std::pair(found.by_handle, found.by_nic);
  };
  EXPECT_EQ(reach(1 << 6), std::pair(false, false));
  EXPECT_EQ(reach(1 << 4 | 1 << 6), std::pair(false, false));
  EXPECT_EQ(reach(1 << 6 | 1 << 7), std::pair(true, false));
  EXPECT_EQ(reach(1 << 5 | 1 << 6), std::pair(false, true));
}

TEST(Lanes, TheSegmentIsThatOfTheMessageLane) {
  constexpr size_t mtu = 4000;
  EXPECT_EQ(segment_bytes_of(lanes_over("rc_verbs/mlx5_0:1"), mtu), 8256);
  EXPECT_EQ(segment_bytes_of(lanes_over("dc_mlx5/mlx5_0:1"), mtu), 8256);
  EXPECT_EQ(segment_bytes_of(lanes_over("ud_mlx5/mlx5_0:1"), mtu), mtu);
  EXPECT_GT(segment_bytes_of(lanes_over("tcp/eth0"), mtu), 60'000);
}

TEST(Lanes, AnUnknownFormatMeansStagingAndShortFragments) {
  const std::vector<Lane> lanes = parse_lanes("| lane | transport |\n# lane[0]: ?\n");
  EXPECT_FALSE(device_reach_of(lanes, UINT64_MAX).by_nic);
  EXPECT_EQ(segment_bytes_of(lanes, 1000), 1000);
}

}  // namespace
}  // namespace ferry
