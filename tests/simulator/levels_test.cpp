// Bytes across the sockets, NUMA nodes and caches of one large node, as hwloc describes it.
#include <hwloc.h>

#include <cstdlib>

#include "expect.hpp"
#include "topology/fields.hpp"
#include "topology/topology.hpp"

namespace ferry::simulator {
namespace {

using enum Operation;

Machine synthetic_machine(const char* description) {
  hwloc_topology_t topology = nullptr;
  hwloc_topology_init(&topology);
  EXPECT_EQ(hwloc_topology_set_synthetic(topology, description), 0);
  hwloc_topology_load(topology);
  char* xml = nullptr;
  int length = 0;
  hwloc_topology_export_xmlbuffer(topology, &xml, &length, 0);
  Machine machine = Topology::from_xml(xml, description).machine();
  hwloc_free_xmlbuffer(topology, xml);
  hwloc_topology_destroy(topology);
  return machine;
}

// A rank on each core, in order or with the sockets taking turns.
Localities bound_to_cores(const Machine& machine, bool by_socket) {
  Localities ranks;
  const size_t sockets = by_socket ? machine.sockets.size() : 1;
  const size_t cores = machine.cores.size();
  for (size_t rank = 0; rank < cores; ++rank) {
    ranks.push_back(
        locality_of(machine, machine.cores[rank % sockets * (cores / sockets) + rank / sockets]));
  }
  return ranks;
}

// What must enter and leave a part of the machine with `own` of the ranks, on average for a
// reduction, if the root may be anywhere. `bytes` is the vector's length, or one block's.
double least_crossing(Operation operation, double bytes, double own, double ranks) {
  switch (operation) {
    case broadcast:
    case reduce: return bytes;
    case all_reduce: return 2 * bytes * (1 - own / ranks);
    case all_to_all: return bytes * own * (ranks - own);
    default: return bytes * (ranks - own);
  }
}

void judge(const Machine& machine, const std::string& name, bool by_socket) {
  const Localities ranks = bound_to_cores(machine, by_socket);
  const auto size = static_cast<double>(ranks.size());
  for (const Operation operation :
       {broadcast, reduce, all_reduce, scatter, gather, all_gather, reduce_scatter, all_to_all}) {
    const bool is_vector = operation == broadcast || operation == reduce || operation == all_reduce;
    for (const size_t bytes : {size_t{8}, is_vector ? 8 * MiB : 16 * KiB}) {
      Scenario scenario{operation, Algorithm::automatic, int(size), bytes / 4, FERRY_FLOAT32};
      scenario.localities = ranks;
      scenario.shared_memory = true;
      scenario.root = has_root(operation) ? 37 : 0;
      scenario.follows_data = false;
      const Report report = prove(scenario);
      const std::string call =
          join(name, by_socket ? " by socket " : " ", operation_name(operation), " ", bytes);
      std::string figures = join(report.messages, " messages; over the least:");
      for (const auto& [crossing, parts] : {std::pair(report.socket, machine.sockets.size()),
                                            {report.numa_node, machine.numa_nodes.size()},
                                            {report.cache, machine.caches.size()}}) {
        if (parts < 2) continue;
        const double least = least_crossing(operation, double(bytes), size / double(parts), size);
        const double ratio = static_cast<double>(std::max(crossing.in, crossing.out)) / least;
        figures += join(' ', ratio);
        // A leader reads a cache line from each member, so a short vector is judged by its
        // messages.
        if (!is_vector || bytes > 8) {
          EXPECT_LE(ratio, 2.01) << call;
        }
      }
      if (bytes == 8) {
        EXPECT_LE(report.messages, operation == all_to_all ? size * 0.55 : 40) << call;
      }
      testing::Test::RecordProperty(call, figures);
    }
  }
}

void judge(const Machine& machine, const std::string& name) {
  for (const bool by_socket : {false, true}) judge(machine, name, by_socket);
}

TEST(Levels, DataCrossesEachBoundaryAboutOnce) {
  for (const char* description : {
           "pack:2 group:4 [numa] l3:2 core:8 pu:2",  // many small caches
           "pack:2 [numa] l3:16 core:8 pu:1",
           "pack:2 l3:1 group:4 [numa] core:16 pu:2",  // NUMA nodes within one cache
           "pack:4 [numa] l3:1 core:64 pu:1",
           "pack:1 [numa] l3:1 core:128 pu:1",
       }) {
    judge(synthetic_machine(description), description);
  }
}

// For machines that lstopo has recorded: RECORDED_MACHINES lists the XML files, with colons.
TEST(DISABLED_Levels, OnRecordedMachines) {
  const char* files = std::getenv("RECORDED_MACHINES");
  ASSERT_NE(files, nullptr);
  for (const std::string& file : ferry::split(files, ':'))
    judge(Topology::from_file(file).machine(), file);
}

TEST(Levels, AnUnboundRankBelongsToNoPart) {
  const Machine machine = synthetic_machine("pack:2 [numa] l3:2 core:2 pu:1");
  const auto numbers = [&](const char* cpus) {
    const Locality place = locality_of(machine, parse_cpu_list(cpus));
    return std::array<int, 3>{place.socket, place.numa_node, place.cache};
  };
  EXPECT_EQ(numbers("6"), (std::array{1, 1, 3}));
  EXPECT_EQ(numbers("4-7"), (std::array{1, 1, -1}));
  EXPECT_EQ(numbers("0-7"), (std::array{-1, -1, -1}));
}

TEST(Levels, TheOrderOfASumDependsOnThePlacementAlone) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Scenario scenario{all_reduce, Algorithm::hierarchical, 9 + 4 * static_cast<int>(seed)};
    scenario.localities = at_random(1 + static_cast<int>(seed % 5), scenario.size, seed);
    vary_within_nodes(scenario.localities, seed);
    std::set<uint32_t> orders;
    for (const Operation operation : {all_reduce, reduce, reduce_scatter}) {
      for (const size_t count : {size_t{1}, size_t{operation == reduce_scatter ? 60U : 3000U}}) {
        scenario.operation = operation;
        scenario.count = count;
        scenario.root = static_cast<int>(mix(seed + count) % 9);
        orders.merge(prove(scenario).orders);
      }
    }
    EXPECT_EQ(orders.size(), 1) << describe(scenario);
  }
}

// Long enough for several chunks, and with the data followed.
TEST(Levels, ChunksInAPipelineAreRight) {
  for (const Operation operation :
       {broadcast, reduce, all_reduce, all_gather, all_gatherv, reduce_scatter, reduce_scatterv}) {
    for (uint64_t seed = 0; seed < 3; ++seed) {
      const int size = 9 + 2 * static_cast<int>(seed);
      const bool is_vector =
          operation == broadcast || operation == reduce || operation == all_reduce;
      Scenario scenario{operation, Algorithm::hierarchical, size,
                        size_t{70'001} / static_cast<size_t>(is_vector ? 1 : size),
                        FERRY_COMPLEX128};
      scenario.localities = seed == 0 ? in_blocks_of(3, size) : at_random(3, size, seed);
      vary_within_nodes(scenario.localities, seed);
      scenario.root = 5;
      scenario.in_place = InPlace::some;
      scenario.seed = seed;
      prove(scenario);
    }
  }
}

}  // namespace
}  // namespace ferry::simulator
