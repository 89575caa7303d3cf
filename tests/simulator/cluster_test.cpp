// Rounds, peers and bytes across nodes: the figures in docs/algorithms.md.
#include "expect.hpp"

namespace ferry::simulator {
namespace {

using enum Operation;

Report across(int nodes, int ranks_a_node, Operation operation, size_t bytes,
              bool deal_round_robin = false) {
  const int size = nodes * ranks_a_node;
  Scenario scenario{operation, Algorithm::automatic, size, bytes / sizeof(float), FERRY_FLOAT32};
  scenario.node_ids =
      deal_round_robin ? round_robin(nodes, size) : in_blocks_of(ranks_a_node, size);
  scenario.root = operation == broadcast || operation == reduce ? size - 1 : 0;
  scenario.follows_data = false;
  Report report = prove(scenario);
  testing::Test::RecordProperty(
      join(operation_name(operation), "_", nodes, "x", ranks_a_node, "_", bytes),
      join(report.rounds, " rounds, ", report.off_node_peers, " peers, ", report.bytes_into_node,
           " bytes into a node, ", report.scratch_bytes, " of scratch"));
  return report;
}

TEST(Cluster, BroadcastEntersEachNodeOnce) {
  const Report small = across(512, 128, broadcast, 8);
  EXPECT_EQ(small.bytes_into_node, 8);
  EXPECT_LE(small.rounds, 4);
  EXPECT_LE(small.off_node_peers, 9);

  const Report large = across(512, 128, broadcast, 8 * MiB, true);
  EXPECT_EQ(large.bytes_into_node, 8 * MiB);
  EXPECT_LE(large.bytes_out_of_node, 16 * MiB);
  EXPECT_LE(large.rounds, 16 + 9);  // chunks, and levels
  EXPECT_LE(large.off_node_peers, 3);
}

TEST(Cluster, AllReduceEntersEachNodeTwice) {
  const Report large = across(512, 128, all_reduce, 2 * MiB, true);
  EXPECT_LE(large.bytes_into_node, 4 * MiB);
  EXPECT_LE(large.rounds, 2 * 7 + 2 * 9 + 1);
  EXPECT_LE(large.off_node_peers, 2 * 9);

  const Report small = across(512, 128, all_reduce, 8);
  EXPECT_LE(small.bytes_into_node, 9 * 8);
  EXPECT_LE(small.rounds, 15 + 9 + 1);  // a speaker's children, the other nodes, publishing
  EXPECT_LE(small.off_node_peers, 9);
}

TEST(Cluster, AnyNumberOfNodesWillDo) {
  const Report report = across(500, 3, all_reduce, 2 * MiB);
  EXPECT_LE(report.bytes_into_node, 4 * MiB);
  EXPECT_LE(report.off_node_peers, 4 * 9);
}

TEST(Cluster, OtherCollectivesKeepTrafficBounded) {
  EXPECT_LE(across(512, 128, barrier, 0).off_node_peers, 6 * 5);
  EXPECT_LE(across(64, 16, reduce, 2 * MiB).bytes_into_node, 4 * MiB);
  for (const bool deal_round_robin : {false, true}) {
    const Report report = across(64, 16, all_gather, KiB, deal_round_robin);
    EXPECT_EQ(report.bytes_into_node, 63 * 16 * KiB);
    EXPECT_LE(report.off_node_peers, 2 * 6);
  }
}

TEST(Cluster, ThePayloadCrossesBetweenTwoNodesOnce) {
  for (const Operation operation : {broadcast, reduce, all_reduce}) {
    for (const bool deal_round_robin : {false, true}) {
      const Report report = across(2, 2, operation, 16 * MiB, deal_round_robin);
      EXPECT_EQ(report.bytes_into_node, 16 * MiB) << operation_name(operation);
      EXPECT_EQ(report.off_node_peers, 1);
    }
  }
}

TEST(Cluster, LongVectorsAreRightOnUnevenNodes) {
  for (const Operation operation : {broadcast, reduce, all_reduce}) {
    for (uint64_t seed = 0; seed < 24; ++seed) {
      const int size = 3 + static_cast<int>(seed);
      Scenario scenario{operation, Algorithm::hierarchical, size, 8'200, FERRY_BFLOAT16};
      scenario.node_ids = at_random(2 + static_cast<int>(seed % 6), size, seed);
      scenario.root = static_cast<int>(mix(seed) % static_cast<uint64_t>(size));
      scenario.in_place = InPlace::some;
      scenario.segment_bytes = 3'000;
      scenario.seed = seed;
      prove(scenario);
    }
  }
}

}  // namespace
}  // namespace ferry::simulator
