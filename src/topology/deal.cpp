#include "topology/deal.hpp"

#include <algorithm>

namespace ferry {
namespace {

std::vector<Cpus> pieces_of(const std::vector<Cpus>& level, const Cpus& cpus) {
  std::vector<Cpus> pieces;
  for (const Cpus& piece : level) {
    if (overlap(piece, cpus)) pieces.push_back(piece & cpus);
  }
  return pieces;
}

std::vector<Cpus> threads_of(const Cpus& cpus) {
  std::vector<Cpus> threads;
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (cpus[cpu]) threads.push_back(Cpus().set(cpu));
  }
  return threads;
}

// Cuts at the highest level that has more than one piece.
std::vector<Cpus> cut(const Machine& machine, const Cpus& cpus) {
  if (auto sockets = pieces_of(machine.sockets, cpus); sockets.size() > 1) return sockets;
  std::vector<Cpus> nodes;
  Cpus covered;
  for (const NumaNode& node : machine.numa_nodes) {
    if (overlap(node.cpus, cpus)) nodes.push_back(node.cpus & cpus);
    covered |= node.cpus;
  }
  if (nodes.size() > 1 && contains(covered, cpus)) return nodes;
  if (auto cores = pieces_of(machine.cores, cpus); cores.size() > 1) return cores;
  return threads_of(cpus);
}

}  // namespace

size_t count_cores(const Machine& machine, const Cpus& cpus) {
  const auto used = [&](const Cpus& core) { return overlap(core, cpus); };
  return static_cast<size_t>(std::count_if(machine.cores.begin(), machine.cores.end(), used));
}

std::vector<Cpus> deal(const Machine& machine, const Cpus& cpus, size_t ranks) {
  std::vector<Cpus> parts;
  if (ranks <= 1 || cpus.count() <= 1) {
    parts.assign(ranks, cpus);
    return parts;
  }
  const std::vector<Cpus> pieces = cut(machine, cpus);
  // A core counts once until every core has a rank.
  const bool by_cores = ranks <= count_cores(machine, cpus);
  const auto weight = [&](const Cpus& set) {
    return by_cores ? count_cores(machine, set) : set.count();
  };
  size_t total = 0;
  for (const Cpus& piece : pieces) total += weight(piece);

  size_t passed = 0;
  for (const Cpus& piece : pieces) {
    passed += weight(piece);
    const size_t share = (passed * ranks + total - 1) / total - parts.size();
    if (share == 0) parts.back() |= piece;
    for (const Cpus& part : deal(machine, piece, share)) parts.push_back(part);
  }
  return parts;
}

}  // namespace ferry
