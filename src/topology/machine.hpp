// What placement needs to know about a node, as plain data in the order of its topology.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/locality.hpp"
#include "topology/cpus.hpp"

namespace ferry {

// Where a device is plugged in. Empty if that is not known.
struct Site {
  Cpus numa_node;
  Cpus socket;
  std::vector<uint64_t> bridges;  // from the host bridge down

  const Cpus& near_cpus() const { return numa_node.any() ? numa_node : socket; }
};

struct GpuCard {
  std::string bus_id;  // "0004:04:00.0"
  std::string uuid;    // "GPU-0473...", if known
  Site site;
};

// One port of an RDMA adapter.
struct NicPort {
  std::string name;  // as UCX writes it: "mlx5_0:1"
  bool up = true;
  std::string subnet;  // InfiniBand's prefix; empty for Ethernet
  Site site;
};

struct NumaNode {
  int number = 0;
  Cpus cpus;
};

struct Machine {
  Cpus allowed;  // by the cgroup of the process that looked
  std::vector<Cpus> cores;
  std::vector<Cpus> caches;  // at level 3
  std::vector<NumaNode> numa_nodes;
  std::vector<Cpus> sockets;
  std::vector<GpuCard> gpus;
  std::vector<std::string> other_gpus;  // the maker of each that is not NVIDIA's
  std::vector<NicPort> nics;
};

// Fills in only what lies within the node.
Locality locality_of(const Machine& machine, const Cpus& cpus);

struct Distance {
  enum Kind : uint8_t { pci_switch, numa_node, socket, unknown, other_socket };

  Kind kind = unknown;
  int depth = 0;  // minus the bridges in common, so that an inner switch is nearer

  bool operator==(const Distance&) const = default;
  bool operator<(const Distance& other) const {
    return kind != other.kind ? kind < other.kind : depth < other.depth;
  }
};

Distance distance(const Cpus& cpus, const Site& site);
Distance distance(const Site& one, const Site& other);

std::string bus_id(unsigned domain, unsigned bus, unsigned device, unsigned function);

// The bus ids that CUDA would number 0, 1, ... among these cards, given CUDA_VISIBLE_DEVICES.
std::vector<std::string> visible_gpus(std::vector<GpuCard> cards,
                                      const std::optional<std::string>& list);

}  // namespace ferry
