#include "topology/topology.hpp"

#include <gtest/gtest.h>

#include <climits>
#include <map>
#include <numeric>
#include <random>

#include "base/error.hpp"
#include "node_xml.hpp"
#include "topology/fields.hpp"
#include "topology/partition.hpp"
#include "topology/placement.hpp"
#include "topology/spread.hpp"

namespace {

using namespace ferry;
using fixture::Node;
using Texts = std::vector<std::string>;

bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

// Ranks on a made-up node; unbound and seeing every GPU until a test says otherwise.
struct Job {
  Job(const Node& made_up, size_t ranks)
      : machine(Topology::from_xml(xml_of(made_up), "fixture").machine()), claims(ranks) {
    for (Claim& claim : claims) {
      claim.cpus = machine.allowed;
      claim.gpus = visible_gpus(machine.gpus, std::nullopt);
    }
  }

  Job& bound_to(const Texts& lists) {
    for (size_t rank = 0; rank < claims.size(); ++rank) {
      claims[rank].cpus = parse_cpu_list(lists[rank % lists.size()]);
    }
    return *this;
  }

  Job& seeing(const Texts& lists) {
    for (size_t rank = 0; rank < claims.size(); ++rank) {
      claims[rank].gpus = visible_gpus(machine.gpus, lists[rank % lists.size()]);
    }
    return *this;
  }

  // One field of every rank, with spaces between.
  template <typename Field>
  std::string all(Field field) const {
    Texts texts;
    for (const Placement& placement : place(machine, claims)) texts.push_back(field(placement));
    return joined(texts, " ");
  }
  std::string cpus() const {
    return all([](const Placement& p) { return cpu_list(p.cpus); });
  }
  std::string buses() const {
    return all([](const Placement& p) { return p.gpu.empty() ? "-" : p.gpu.substr(5, 2); });
  }
  std::string ordinals() const {
    return all([](const Placement& p) { return std::to_string(p.gpu_ordinal); });
  }
  std::string nics() const {
    return all([](const Placement& p) { return p.nic.empty() ? "-" : p.nic; });
  }
  Placement of(size_t rank) const { return place_one(machine, claims, rank); }
  std::string warnings(size_t rank) const { return joined(of(rank).warnings, "\n"); }

  Machine machine;
  std::vector<Claim> claims;
};

TEST(Placement, EqualsGetDifferentNearDevices) {
  for (const Node& node :
       {Node{}, Node{.sockets = 1, .cores_per_numa = 8, .switches_per_numa = 2}}) {
    const Job job(node, 4);
    EXPECT_EQ(job.cpus(), "0-1 2-3 4-5 6-7");
    EXPECT_EQ(job.buses(), "10 11 12 13");
    EXPECT_EQ(job.nics(), "mlx5_0:1 mlx5_1:1 mlx5_2:1 mlx5_3:1");
    EXPECT_PRED2(mentions, job.of(3).why, "on the PCI switch of its GPU");
    EXPECT_EQ(job.warnings(3), "");
  }
}

TEST(Placement, SkipsPortsThatAreDown) {
  const Job one({.down_nics = {1}}, 4);
  EXPECT_EQ(one.nics(), "mlx5_0:1 mlx5_0:1 mlx5_2:1 mlx5_3:1");
  EXPECT_PRED2(mentions, one.of(1).why, "mlx5_1:1 is down");

  const Job socket({.down_nics = {0, 1}}, 4);
  EXPECT_PRED2(mentions, socket.warnings(0), "far NIC");
  EXPECT_EQ(socket.warnings(2), "");

  const Job all({.down_nics = {0, 1, 2, 3}}, 2);
  EXPECT_EQ(all.nics(), "- -");
  EXPECT_PRED2(mentions, all.warnings(0), "every RDMA port is down");
}

TEST(Placement, PrefersSwitchThenNumaNodeThenSocket) {
  Node node{
      .numa_per_socket = 2, .switches_per_numa = 2, .gpus_per_switch = 1, .nics_per_switch = 1};
  const auto nic_of_last_gpu = [&](const std::vector<int>& down) {
    node.down_nics = down;
    return Job(node, 1).seeing({"7"}).nics();
  };
  EXPECT_EQ(nic_of_last_gpu({}), "mlx5_7:1");
  EXPECT_EQ(nic_of_last_gpu({7}), "mlx5_6:1");
  EXPECT_EQ(nic_of_last_gpu({7, 6}), "mlx5_4:1");
}

TEST(Placement, KeepsRanksOnOneFabric) {
  EXPECT_EQ(Job({.ethernet_nics = {0, 2}}, 4).nics(), "mlx5_1:1 mlx5_1:1 mlx5_3:1 mlx5_3:1");
  EXPECT_EQ(Job({.ethernet_nics = {0, 1, 2, 3}}, 2).nics(), "mlx5_0:1 mlx5_2:1");
}

TEST(Placement, ListsSpareNicsBestFirst) {
  EXPECT_EQ(Job({}, 4).of(3).spare_nics, Texts({"mlx5_2:1", "mlx5_0:1", "mlx5_1:1"}));
  const Job mixed({.down_nics = {2}, .ethernet_nics = {1}}, 4);
  EXPECT_EQ(mixed.of(0).spare_nics, Texts({"mlx5_3:1", "mlx5_1:1"}));
}

TEST(Placement, ReportsTheNicThatWasTakenInstead) {
  Job job({}, 4);
  job.claims[0].fallback_nics = "mlx5_2:1";
  job.claims[1].fallback_nics = "eth0";
  job.claims[2].fallback_nics = "";
  EXPECT_EQ(job.nics(), "mlx5_2:1 eth0 - mlx5_3:1");
  EXPECT_PRED2(mentions, job.of(0).why, "nearest NIC that UCX can drive, on another socket");
  EXPECT_PRED2(mentions, job.of(1).why, "UCX can drive no RDMA NIC");
}

TEST(Placement, TheUsersNicWinsAndOthersMakeRoom) {
  Job job({}, 4);
  job.claims[1].own_nics = "mlx5_0:1";
  job.claims[3].own_nics = "eth0,eth1";
  EXPECT_EQ(job.nics(), "mlx5_1:1 mlx5_0:1 mlx5_2:1 eth0,eth1");
  job.claims[3].own_nics = "mlx5_1:1";
  EXPECT_PRED2(mentions, job.warnings(3), "unset UCX_NET_DEVICES");
}

TEST(Placement, WithoutGpusTakesANicNearTheCores) {
  Job job({.gpus_per_switch = 0, .nics_per_switch = 1}, 2);
  EXPECT_EQ(job.buses(), "- -");  // the display adapter is no GPU
  EXPECT_EQ(job.bound_to({"5", "1"}).nics(), "mlx5_1:1 mlx5_0:1");
  EXPECT_EQ(Job({.nics_per_switch = 0}, 2).nics(), "- -");
}

TEST(Placement, FollowsTheLaunchersBinding) {
  Job job({}, 4);
  EXPECT_EQ(job.bound_to({"0", "4", "1", "5"}).buses(), "10 12 11 13");
  EXPECT_EQ(job.cpus(), "0 4 1 5");
  EXPECT_EQ(job.of(1).numa_node, 1);
  EXPECT_EQ(job.bound_to({"4-7", "0-3"}).cpus(), "4-5 0-1 6-7 2-3");
  EXPECT_EQ(job.bound_to({"0", "1", "2", "3"}).buses(), "10 10 11 11");
  EXPECT_PRED2(mentions, job.warnings(0), "while another is idle");
}

TEST(Placement, DealsWholeCoresOverTheMachine) {
  EXPECT_EQ(Job({}, 2).buses(), "10 12");
  EXPECT_EQ(Job({.threads = 2}, 3).cpus(), "0-1,8-9 2-3,10-11 4-7,12-15");
  EXPECT_EQ(Job({.gpus_per_switch = 0}, 1).cpus(), "0-7");
  EXPECT_EQ(Job({.gpus_per_switch = 0}, 3).cpus(), "0-1 2-3 4-7");
}

TEST(Placement, WarnsOfMoreRanksThanCores) {
  const Node node{.threads = 2, .gpus_per_switch = 0};
  EXPECT_EQ(Job(node, 8).warnings(0), "");
  EXPECT_PRED2(mentions, Job(node, 9).warnings(0), "more ranks than cores (9 on 8)");
  EXPECT_PRED2(mentions, Job(node, 2).bound_to({"0", "8"}).warnings(1), "(2 on 1)");
}

TEST(Placement, KeepsTheApplicationsGpu) {
  Job job({}, 4);
  job.claims[0].chosen_gpu = Node().gpu(3);
  EXPECT_EQ(job.buses(), "13 10 11 12");
  EXPECT_EQ(job.of(0).numa_node, 1);
  job.bound_to({"0", "1", "4", "5"});
  EXPECT_EQ(job.of(0).gpu_ordinal, 3);
  EXPECT_PRED2(mentions, job.warnings(0), "far GPU");
}

TEST(Placement, SpreadsOverGpusThatOnlyTheDriverKnows) {
  Job job({.gpus_per_switch = 0}, 2);
  for (Claim& claim : job.claims) claim.gpus = {"0000:f0:00.0", "0000:f1:00.0"};
  EXPECT_EQ(job.ordinals(), "0 1");
}

TEST(Placement, CopesWithAnEmptyMachine) {
  EXPECT_EQ(place({}, std::vector<Claim>(3))[2].gpu_ordinal, -1);
}

TEST(Placement, NamesGpusThatItCannotUse) {
  const auto why_with = [](const char* kind) {
    return Job({.gpus_per_switch = 1, .gpu_kind = kind}, 1).of(0).why;
  };
  EXPECT_PRED2(mentions, why_with("0380 [1002:7408]"), "saw 2 AMD GPUs, which Ferry cannot use");
  EXPECT_PRED2(mentions, why_with("1200 [1002:74a1]"), "saw 2 AMD GPUs");
  EXPECT_PRED2(mentions, why_with("0380 [8086:0bd5]"), "saw 2 Intel GPUs");
  // The display adapters of management boards, and an accelerator that is no GPU.
  for (const char* kind : {"0300 [1002:515e]", "0300 [102b:0536]", "1200 [8086:0b30]"}) {
    EXPECT_PRED2(mentions, why_with(kind), "; no GPU;");
  }
  EXPECT_EQ(Job({.gpu_kind = "0380 [1002:7408]"}, 2).ordinals(), "-1 -1");
}

TEST(VisibleDevices, OneEach) {
  const Job job = Job({}, 4).seeing({"3", "2", "1", "0"});
  EXPECT_EQ(job.buses(), "13 12 11 10");
  EXPECT_EQ(job.ordinals(), "0 0 0 0");
  EXPECT_EQ(job.cpus(), "4-5 6-7 0-1 2-3");
  EXPECT_EQ(job.warnings(0), "");
}

TEST(VisibleDevices, APairASingleOneAndNone) {
  Job job({}, 4);
  EXPECT_EQ(job.seeing({"2,3"}).buses(), "12 12 13 13");
  EXPECT_EQ(job.ordinals(), "0 0 1 1");
  EXPECT_EQ(job.seeing({"1"}).ordinals(), "0 0 0 0");
  EXPECT_PRED2(mentions, job.warnings(0), "shared GPU (4 ranks on 0000:11:00.0)");
  EXPECT_EQ(job.seeing({""}).ordinals(), "-1 -1 -1 -1");
  EXPECT_EQ(job.nics(), "mlx5_0:1 mlx5_1:1 mlx5_2:1 mlx5_3:1");
}

TEST(VisibleDevices, UuidsAndOddLists) {
  const Node node;
  Job job(node, 2);
  EXPECT_EQ(job.seeing({Node::uuid(3) + ",GPU-a0"}).buses(), "10 13");
  EXPECT_EQ(job.ordinals(), "1 0");
  EXPECT_EQ(visible_gpus(job.machine.gpus, " 2, 0 "), Texts({node.gpu(2), node.gpu(0)}));
  EXPECT_EQ(visible_gpus(job.machine.gpus, "1,7,0"), Texts({node.gpu(1)}));
  for (const char* list : {"-1", "GPU-a", "NoDevFiles", "0,0", ","}) {
    EXPECT_EQ(visible_gpus(job.machine.gpus, list), Texts()) << list;
  }
}

TEST(Files, BadOnesAreNamed) {
  const auto error_of = [](auto load) -> std::string {
    try {
      load();
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_PRED2(mentions, error_of([] { Topology::from_file("absent.xml"); }),
               "\"absent.xml\": No such file");
  const std::string xml = xml_of(Node());
  for (const std::string& bad : Texts{"", "text", "<a/>", xml.substr(0, xml.size() / 2)}) {
    EXPECT_PRED2(mentions, error_of([&] { Topology::from_xml(bad, "bad.xml"); }), "bad.xml is not");
  }
  const std::string from_windows = "\xEF\xBB\xBF" + joined(split(xml, '\n'), "\r\n");
  EXPECT_EQ(Topology::from_xml(from_windows, "").machine().gpus.size(), 4U);
}

int unevenness(const std::map<std::string, int>& users, int devices) {
  int most = 0;
  int least = static_cast<int>(users.size()) < devices ? 0 : INT_MAX;
  for (const auto& [device, count] : users) {
    most = std::max(most, count);
    least = std::min(least, count);
  }
  return most - least;
}

TEST(Property, UnboundRanksAreNearAndEven) {
  std::mt19937 random(3);
  const auto up_to = [&](int most) { return std::uniform_int_distribution(1, most)(random); };
  for (int round = 0; round < 100; ++round) {
    Node node{up_to(2), up_to(2), 0, up_to(2), up_to(2), up_to(2), 1};
    node.cores_per_numa = node.switches_per_numa * node.gpus_per_switch * up_to(2);
    node.nics_per_switch = up_to(node.gpus_per_switch);
    const int gpus = node.switches() * node.gpus_per_switch;
    const Job job(node, static_cast<size_t>(up_to(node.cores())));
    SCOPED_TRACE(round);
    std::map<std::string, int> gpu_users;
    std::map<int, std::map<std::string, int>> nic_users;  // by switch
    Cpus taken;
    for (const Placement& placement : place(job.machine, job.claims)) {
      const int pci_switch = placement.gpu_ordinal / node.gpus_per_switch;
      EXPECT_EQ(placement.gpu, node.gpu(placement.gpu_ordinal));
      EXPECT_EQ(placement.numa_node, pci_switch / node.switches_per_numa);
      EXPECT_EQ(std::stoi(placement.nic.substr(5)) / node.nics_per_switch, pci_switch);
      EXPECT_TRUE(placement.cpus.any() && !overlap(placement.cpus, taken));
      taken |= placement.cpus;
      ++gpu_users[placement.gpu];
      ++nic_users[pci_switch][placement.nic];
    }
    EXPECT_FALSE(gpu_users.empty());
    EXPECT_LE(unevenness(gpu_users, gpus), 1);
    for (const auto& [pci_switch, users] : nic_users) {
      EXPECT_LE(unevenness(users, node.nics_per_switch), 1);
    }
  }
}

using Sizes = std::vector<size_t>;

// For each socket, the cores of its NUMA nodes. Core c has the threads from c * threads on.
Machine machine_of(const std::vector<Sizes>& sockets, size_t threads = 1) {
  Machine machine;
  for (const Sizes& socket : sockets) {
    machine.sockets.emplace_back();
    for (const size_t cores : socket) {
      machine.numa_nodes.push_back({static_cast<int>(machine.numa_nodes.size()), {}});
      for (size_t core = 0; core < cores; ++core) {
        Cpus& added = machine.cores.emplace_back();
        for (size_t t = 0; t < threads; ++t) added.set((machine.cores.size() - 1) * threads + t);
        machine.numa_nodes.back().cpus |= added;
      }
      machine.sockets.back() |= machine.numa_nodes.back().cpus;
    }
    machine.allowed |= machine.sockets.back();
  }
  return machine;
}

Sizes shares_of(const Machine& machine, size_t ranks) {
  Sizes shares;
  for (const Cpus& part : partition_cpus(machine, machine.allowed, ranks))
    shares.push_back(part.count());
  return shares;
}

TEST(Partition, UnequalNumaNodesGoToARankEach) {
  const Machine machine = machine_of({{18, 18, 16, 16}});
  EXPECT_EQ(shares_of(machine, 4), Sizes({18, 18, 16, 16}));
  EXPECT_EQ(shares_of(machine, 3), Sizes({18, 18, 32}));
  EXPECT_EQ(shares_of(machine, 6), Sizes({9, 9, 9, 9, 16, 16}));
}

TEST(Partition, ExtraRanksAreSpreadOverTheSockets) {
  const Machine machine = machine_of({{4, 4}, {4, 4}}, 2);
  for (const size_t ranks : {6U, 10U, 18U, 34U}) {
    EXPECT_TRUE(contains(machine.sockets[0],
                         partition_cpus(machine, machine.allowed, ranks)[ranks / 2 - 1]));
    EXPECT_TRUE(
        contains(machine.sockets[1], partition_cpus(machine, machine.allowed, ranks)[ranks / 2]));
  }
}

TEST(Partition, AStrayCoreIsNotAllThatARankGets) {
  EXPECT_EQ(shares_of(machine_of({{1}, {7}}), 2), Sizes({4, 4}));
  EXPECT_EQ(shares_of(machine_of({{7}, {1}}), 2), Sizes({4, 4}));
}

// Within one socket or NUMA node, or made of whole ones.
bool respects_boundaries(const Machine& machine, const Cpus& part) {
  const auto nests = [&](const Cpus& set) {
    return !overlap(set, part) || contains(set, part) || contains(part, set);
  };
  return std::all_of(machine.sockets.begin(), machine.sockets.end(), nests) &&
         std::all_of(machine.numa_nodes.begin(), machine.numa_nodes.end(),
                     [&](const NumaNode& node) { return nests(node.cpus); });
}

// Less is more even: minus the smallest share, then the sum of the squares.
std::pair<int, int> unevenness(const Sizes& shares) {
  return {-static_cast<int>(*std::min_element(shares.begin(), shares.end())),
          static_cast<int>(std::inner_product(shares.begin(), shares.end(), shares.begin(), 0UL))};
}

// By number of ranks, from trying every way to cut the row of cores.
void try_cuts(const Machine& machine, size_t first, Sizes& shares, std::map<size_t, Sizes>& best) {
  if (first == machine.cores.size()) {
    Sizes& known = best[shares.size()];
    if (known.empty() || unevenness(shares) < unevenness(known)) known = shares;
  }
  Cpus part;
  for (size_t last = first; last < machine.cores.size(); ++last) {
    if (!respects_boundaries(machine, part |= machine.cores[last])) continue;
    shares.push_back(last + 1 - first);
    try_cuts(machine, last + 1, shares, best);
    shares.pop_back();
  }
}

std::vector<Sizes> random_sockets(std::mt19937& random, size_t most_nodes, size_t most_cores) {
  std::vector<Sizes> sockets(1 + random() % 3);
  for (Sizes& socket : sockets) {
    socket.resize(1 + random() % most_nodes);
    for (size_t& cores : socket) cores = 1 + random() % most_cores;
  }
  return sockets;
}

TEST(Property, NoCutAlongTheBoundariesIsMoreEven) {
  std::mt19937 random(11);
  for (int round = 0; round < 60;) {
    const Machine machine = machine_of(random_sockets(random, 3, 7));
    const size_t cores = machine.cores.size();
    if (cores > 12) continue;
    SCOPED_TRACE(round++);
    std::map<size_t, Sizes> best;
    Sizes none;
    try_cuts(machine, 0, none, best);
    for (size_t ranks = 1; ranks <= cores; ++ranks) {
      const Sizes shares = shares_of(machine, ranks);
      if (2 * *std::min_element(best[ranks].begin(), best[ranks].end()) < cores / ranks) {
        for (const size_t share : shares) EXPECT_LE(share - cores / ranks, 1U) << ranks;
        continue;
      }
      EXPECT_EQ(unevenness(shares), unevenness(best[ranks])) << ranks;
      for (const Cpus& part : partition_cpus(machine, machine.allowed, ranks)) {
        EXPECT_TRUE(respects_boundaries(machine, part)) << ranks;
      }
    }
  }
}

TEST(Property, AnyBindingIsDealtWholeAndFairly) {
  std::mt19937 random(13);
  for (int round = 0; round < 200; ++round) {
    SCOPED_TRACE(round);
    const Machine machine = machine_of(random_sockets(random, 4, 12), size_t{1} << random() % 3);
    const size_t threads = machine.allowed.count();
    Cpus binding = machine.allowed;
    for (size_t holes = random() % threads; holes > 0; --holes) binding.reset(random() % threads);
    const size_t cores = count_cores(machine, binding);
    const size_t ranks = 1 + random() % (2 * cores + 2);
    const std::vector<Cpus> parts = partition_cpus(machine, binding, ranks);
    ASSERT_EQ(parts.size(), ranks);
    Cpus taken;
    for (const Cpus& part : parts) {
      EXPECT_TRUE(part.any() && (!overlap(part, taken) || ranks > binding.count()));
      EXPECT_GE(2 * count_cores(machine, part), cores / ranks);
      EXPECT_TRUE(ranks <= cores || count_cores(machine, part) == 1);
      taken |= part;
    }
    EXPECT_EQ(taken, binding);
  }
}

// The sum of the squared loads, at best, by trying every way.
int least_cost(const std::vector<Options>& options, size_t rank, std::vector<int>& load) {
  if (rank == options.size()) return 0;
  int best = INT_MAX;
  for (const size_t device : options[rank]) {
    const int added = 2 * load[device]++ + 1;
    best = std::min(best, added + least_cost(options, rank + 1, load));
    --load[device];
  }
  return best;
}

TEST(Property, NoSpreadIsMoreEven) {
  std::mt19937 random(7);
  constexpr size_t devices = 4;
  for (int round = 0; round < 300; ++round) {
    std::vector<Options> options(1 + random() % 7);
    for (Options& own : options) {
      own = {0, 1, 2, 3};
      std::shuffle(own.begin(), own.end(), random);
      own.resize(1 + random() % 3);
    }
    const Picks picks = spread(options, devices);
    std::vector<int> load(devices);
    const int best = least_cost(options, 0, load);
    int cost = 0;
    for (size_t rank = 0; rank < options.size(); ++rank) {
      ASSERT_EQ(std::count(options[rank].begin(), options[rank].end(), picks[rank]), 1);
      cost += 2 * load[*picks[rank]]++ + 1;
    }
    EXPECT_EQ(cost, best) << round;
  }
}

}  // namespace
