#include "topology/placement.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "topology/assignment.hpp"
#include "topology/partition.hpp"

namespace ferry {
namespace {

using Indices = std::vector<size_t>;

Indices first_indices(size_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

template <typename Key>
std::vector<Indices> group_by(const Indices& items, Key key) {
  std::vector<Indices> groups;
  for (const size_t item : items) {
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](const Indices& other) { return key(other[0]) == key(item); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(item);
  }
  return groups;
}

template <typename Measure>
Options nearest(const Indices& devices, Measure measure) {
  Options best;
  Distance least;
  for (const size_t device : devices) {
    const Distance found = measure(device);
    if (best.empty() || found < least) {
      best.clear();
      least = found;
    }
    if (found == least) best.push_back(device);
  }
  return best;
}

// The driver may know GPUs that hwloc does not, as in some virtual machines.
void add_unlisted_gpus(Machine& machine, std::span<const Claim> claims) {
  std::set<std::string> listed;
  for (const GpuCard& card : machine.gpus) listed.insert(card.bus_id);
  for (const Claim& claim : claims) {
    for (const std::string& gpu : claim.gpus) {
      if (listed.insert(gpu).second) machine.gpus.push_back({gpu, "", {}});
    }
  }
}

// One from each socket in turn, so that a few unbound ranks use the whole machine.
Indices alternate_sockets(const std::vector<GpuCard>& gpus) {
  const auto sockets = group_by(first_indices(gpus.size()),
                                [&](size_t gpu) -> const Cpus& { return gpus[gpu].site.socket; });
  Indices order;
  for (size_t turn = 0; order.size() < gpus.size(); ++turn) {
    for (const Indices& socket : sockets) {
      if (turn < socket.size()) order.push_back(socket[turn]);
    }
  }
  return order;
}

void pick_gpus(Assignment& assignment) {
  const std::vector<GpuCard>& gpus = assignment.machine.gpus;
  const Indices order = alternate_sockets(gpus);
  std::vector<Options> options;
  for (size_t rank = 0; rank < assignment.claims.size(); ++rank) {
    const Claim& claim = assignment.claims[rank];
    Indices open = order;
    std::erase_if(open, [&](size_t gpu) {
      if (!claim.chosen_gpu.empty()) return gpus[gpu].bus_id != claim.chosen_gpu;
      return std::count(claim.gpus.begin(), claim.gpus.end(), gpus[gpu].bus_id) == 0;
    });
    options.push_back(
        nearest(open, [&](size_t gpu) { return distance(assignment.cpus[rank], gpus[gpu].site); }));
  }
  assignment.gpus = spread(options, gpus.size());
}

void assign_cpus(Assignment& assignment, const Indices& ranks, const Cpus& cpus) {
  const std::vector<Cpus> parts = partition_cpus(assignment.machine, cpus, ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i) assignment.cpus[ranks[i]] = parts[i];
}

// `ranks` have the same binding. They gather around their GPUs, unless that would crowd the cores
// there, or leave cores unused while GPUs are shared.
void assign_cores(Assignment& assignment, Indices ranks) {
  const Machine& machine = assignment.machine;
  const Cpus binding = assignment.claims[ranks[0]].cpus;
  const auto home = [&](size_t rank) {
    const std::optional<size_t> gpu = assignment.gpus[rank];
    return gpu ? machine.gpus[*gpu].site.near_cpus() & binding : Cpus();
  };
  const std::vector<Indices> neighbours = group_by(ranks, home);
  Cpus used;
  bool fit = true;
  for (const Indices& group : neighbours) {
    const Cpus cpus = home(group[0]);
    fit = fit && !overlap(cpus, used) && group.size() <= count_cores(machine, cpus);
    used |= cpus;
  }
  const auto gpu_of = [&](size_t rank) { return assignment.gpus[rank]; };
  if (fit && (used == binding || group_by(ranks, gpu_of).size() == ranks.size())) {
    for (const Indices& group : neighbours) assign_cpus(assignment, group, home(group[0]));
    return;
  }
  std::stable_sort(ranks.begin(), ranks.end(),
                   [&](size_t a, size_t b) { return gpu_of(a) < gpu_of(b); });
  assign_cpus(assignment, ranks, binding);
}

// Each rank opens one port and must reach all the others, so all take theirs from one fabric:
// InfiniBand before Ethernet, then the subnet with the most ports.
Indices usable_nics(const std::vector<NicPort>& nics) {
  std::map<std::string, Indices> fabrics;
  for (size_t nic = 0; nic < nics.size(); ++nic) {
    if (nics[nic].up) fabrics[nics[nic].subnet].push_back(nic);
  }
  if (fabrics.size() > 1) fabrics.erase("");
  Indices largest;
  for (const auto& [subnet, ports] : fabrics) {
    if (ports.size() > largest.size()) largest = ports;
  }
  return largest;
}

void pick_nics(Assignment& assignment) {
  const std::vector<NicPort>& nics = assignment.machine.nics;
  const Indices usable = usable_nics(nics);
  std::vector<Options> options(assignment.claims.size());
  for (size_t rank = 0; rank < options.size(); ++rank) {
    const Claim& claim = assignment.claims[rank];
    const std::string given =
        claim.fallback_nics.value_or(claim.own_nics.empty() ? claim.kept_nic : claim.own_nics);
    if (!given.empty() || claim.fallback_nics) {
      for (size_t nic = 0; nic < nics.size(); ++nic) {
        if (nics[nic].name == given) options[rank] = {nic};
      }
    } else if (claim.why_no_nic.empty()) {
      options[rank] =
          nearest(usable, [&](size_t nic) { return assignment.distance_to(rank, nics[nic]); });
    }
  }
  assignment.nics = spread(options, nics.size());
}

// Lists the ports of the job's fabric first. Among equal ports each rank starts after its own, so
// that the ranks stay spread out.
std::vector<std::string> spare_nics(const Assignment& assignment, size_t rank, size_t own) {
  const std::vector<NicPort>& nics = assignment.machine.nics;
  const Indices usable = usable_nics(nics);
  Indices others;
  for (size_t step = 1; step < nics.size(); ++step) {
    if (const size_t nic = (own + step) % nics.size(); nics[nic].up) others.push_back(nic);
  }
  std::stable_sort(others.begin(), others.end(), [&](size_t a, size_t b) {
    return assignment.distance_to(rank, nics[a]) < assignment.distance_to(rank, nics[b]);
  });
  std::stable_partition(others.begin(), others.end(), [&](size_t nic) {
    return std::binary_search(usable.begin(), usable.end(), nic);
  });
  std::vector<std::string> names;
  for (const size_t nic : others) names.push_back(nics[nic].name);
  return names;
}

int main_numa_node(const Machine& machine, const Cpus& cpus) {
  int number = -1;
  size_t most = 0;
  for (const NumaNode& node : machine.numa_nodes) {
    if (const size_t held = (node.cpus & cpus).count(); held > most) {
      most = held;
      number = node.number;
    }
  }
  return number;
}

Placement describe(const Assignment& assignment, size_t rank) {
  const Claim& claim = assignment.claims[rank];
  Placement placement;
  placement.cpus = assignment.cpus[rank];
  placement.numa_node = main_numa_node(assignment.machine, placement.cpus);
  if (const std::optional<size_t> gpu = assignment.gpus[rank]) {
    placement.gpu = assignment.machine.gpus[*gpu].bus_id;
    const auto found = std::find(claim.gpus.begin(), claim.gpus.end(), placement.gpu);
    placement.gpu_ordinal = static_cast<int>(found - claim.gpus.begin());
  }
  const std::optional<size_t> nic = assignment.nics[rank];
  placement.nic =
      nic ? assignment.machine.nics[*nic].name : claim.fallback_nics.value_or(claim.own_nics);
  if (nic) placement.spare_nics = spare_nics(assignment, rank, *nic);
  placement.why = explain(assignment, rank);
  placement.warnings = find_warnings(assignment, rank);
  return placement;
}

Assignment assign(Machine& machine, std::span<const Claim> claims) {
  add_unlisted_gpus(machine, claims);
  Assignment assignment{machine, claims, {}, {}, {}};
  for (const Claim& claim : claims) assignment.cpus.push_back(claim.cpus);
  const Indices ranks = first_indices(claims.size());

  // GPUs are picked twice: first to guide the division of cores, then to suit the cores that each
  // rank got.
  pick_gpus(assignment);
  const auto binding = [&](size_t rank) -> const Cpus& { return claims[rank].cpus; };
  for (const Indices& alike : group_by(ranks, binding)) assign_cores(assignment, alike);
  pick_gpus(assignment);
  pick_nics(assignment);
  return assignment;
}

}  // namespace

std::vector<Placement> place(Machine machine, std::span<const Claim> claims) {
  const Assignment assignment = assign(machine, claims);
  std::vector<Placement> placements(claims.size());
  for (size_t rank = 0; rank < claims.size(); ++rank) placements[rank] = describe(assignment, rank);
  return placements;
}

Placement place_one(Machine machine, std::span<const Claim> claims, size_t rank) {
  return describe(assign(machine, claims), rank);
}

}  // namespace ferry
