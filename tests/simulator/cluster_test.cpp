// Rounds, peers and bytes across nodes: the figures in docs/algorithms.md.
#include "expect.hpp"

namespace ferry::simulator {
namespace {

using enum Operation;

Report across(int nodes, int ranks_a_node, Operation operation, size_t bytes,
              bool deal_round_robin = false) {
  const int size = nodes * ranks_a_node;
  Scenario scenario{operation, Algorithm::automatic, size, bytes / sizeof(float), FERRY_FLOAT32};
  scenario.localities =
      deal_round_robin ? round_robin(nodes, size) : in_blocks_of(ranks_a_node, size);
  scenario.root = operation == broadcast || operation == reduce ? size - 1 : 0;
  scenario.follows_data = false;
  Report report = prove(scenario);
  testing::Test::RecordProperty(
      join(operation_name(operation), "_", nodes, "x", ranks_a_node, "_", bytes),
      join(report.rounds, " rounds, ", report.off_node_peers, " peers, ", report.node.in,
           " bytes into a node, ", report.scratch_bytes, " of scratch"));
  return report;
}

// 512 nodes make three levels of 8.
constexpr size_t peers_at_512_nodes = 3 * 7;

TEST(Cluster, BroadcastEntersEachNodeOnce) {
  const Report small = across(512, 128, broadcast, 8);
  EXPECT_EQ(small.node.in, 8);
  EXPECT_LE(small.rounds, 6);
  EXPECT_LE(small.off_node_peers, peers_at_512_nodes);

  const Report large = across(512, 128, broadcast, 8 * MiB, true);
  EXPECT_EQ(large.node.in, 8 * MiB);
  EXPECT_LE(large.node.out, 16 * MiB);
  EXPECT_LE(large.rounds, 12);
  EXPECT_LE(large.off_node_peers, peers_at_512_nodes);
}

TEST(Cluster, AllReduceEntersEachNodeTwice) {
  const Report large = across(512, 128, all_reduce, 2 * MiB, true);
  EXPECT_LE(large.node.in, 4 * MiB + 128 * KiB);
  EXPECT_LE(large.rounds, 32);
  EXPECT_LE(large.off_node_peers, peers_at_512_nodes);

  const Report small = across(512, 128, all_reduce, 8);
  EXPECT_LE(small.node.in, 8 * peers_at_512_nodes);
  EXPECT_LE(small.messages, 2 * (peers_at_512_nodes + 7 + 3 + 3));
}

TEST(Cluster, AnyNumberOfNodesWillDo) {
  const Report report = across(500, 3, all_reduce, 2 * MiB);
  EXPECT_LE(report.node.in, 4 * MiB + 512 * KiB);
  EXPECT_LE(report.off_node_peers, 64);
}

TEST(Cluster, OtherCollectivesKeepTrafficBounded) {
  EXPECT_LE(across(512, 128, barrier, 0).off_node_peers, peers_at_512_nodes);
  EXPECT_LE(across(64, 16, reduce, 2 * MiB).node.in, 4 * MiB);
  for (const bool deal_round_robin : {false, true}) {
    constexpr size_t all = 64 * 16 * KiB;
    EXPECT_LE(across(64, 16, all_gather, KiB, deal_round_robin).node.in, all);
    EXPECT_LE(across(64, 16, reduce_scatter, KiB, deal_round_robin).node.out, all);
    EXPECT_LE(across(64, 16, all_to_all, 8, deal_round_robin).messages, 2 * (16 + 64));
    EXPECT_LE(across(64, 16, all_to_allv, 8, deal_round_robin).messages, 2 * (16 + 64));
  }
}

// Each rank has the NIC that is nearest to it, so this uses them all.
TEST(Cluster, EveryRankCarriesAnEqualShareOfALongCall) {
  for (const Operation operation : {broadcast, reduce, all_reduce, all_gather, reduce_scatter}) {
    const bool has_blocks = operation == all_gather || operation == reduce_scatter;
    const Report report = across(8, 16, operation, 8 * MiB / (has_blocks ? 128 : 1));
    EXPECT_LE(report.bytes_off_node, report.node.out / 16 * 11 / 10) << operation_name(operation);
  }
}

TEST(Cluster, ThePayloadCrossesBetweenTwoNodesOnce) {
  for (const Operation operation : {broadcast, reduce, all_reduce}) {
    for (const bool deal_round_robin : {false, true}) {
      const Report report = across(2, 2, operation, 16 * MiB, deal_round_robin);
      EXPECT_EQ(report.node.in, 16 * MiB) << operation_name(operation);
      EXPECT_EQ(report.off_node_peers, 1);
    }
  }
}

TEST(Cluster, LongVectorsAreRightOnUnevenNodes) {
  for (const Operation operation : {broadcast, reduce, all_reduce}) {
    for (uint64_t seed = 0; seed < 24; ++seed) {
      const int size = 3 + static_cast<int>(seed);
      Scenario scenario{operation, Algorithm::hierarchical, size, 8'200, FERRY_BFLOAT16};
      scenario.localities = at_random(2 + static_cast<int>(seed % 6), size, seed);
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
