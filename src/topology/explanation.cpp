// Writes the reasons and warnings for an assignment.
#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "topology/assignment.hpp"
#include "topology/fields.hpp"
#include "topology/partition.hpp"

namespace ferry {
namespace {

using Warnings = std::vector<std::string>;

std::string relation(Distance distance, const char* anchor) {
  switch (distance.kind) {
    case Distance::pci_switch: return join("on the PCI switch of ", anchor);
    case Distance::numa_node: return join("on the NUMA node of ", anchor);
    case Distance::socket: return join("on the socket of ", anchor);
    case Distance::other_socket: return join("on another socket than ", anchor);
    default: return join("at no known distance from ", anchor);
  }
}

size_t ranks_bound_like(const Assignment& assignment, size_t rank) {
  const auto alike = [&](const Claim& claim) { return claim.cpus == assignment.claims[rank].cpus; };
  return static_cast<size_t>(
      std::count_if(assignment.claims.begin(), assignment.claims.end(), alike));
}

Distance gpu_distance(const Assignment& assignment, size_t rank) {
  return distance(assignment.cpus[rank], assignment.machine.gpus[*assignment.gpus[rank]].site);
}

std::string explain_cores(const Assignment& assignment, size_t rank) {
  const Cpus& binding = assignment.claims[rank].cpus;
  if (binding.none()) return "cores unknown to hwloc";
  if (binding == assignment.cpus[rank]) return "cores as launched";
  if (ranks_bound_like(assignment, rank) == 1) return "cores near its GPU";
  return "a share of cores " + cpu_list(binding);
}

std::string explain_no_gpu(const Machine& machine) {
  if (!machine.gpus.empty()) return "no GPU visible";
  if (machine.other_gpus.empty()) return "no GPU";
  std::map<std::string, int> by_maker;
  for (const std::string& maker : machine.other_gpus) ++by_maker[maker];
  std::vector<std::string> seen;
  seen.reserve(by_maker.size());
  for (const auto& [maker, count] : by_maker) {
    seen.push_back(join(count, ' ', maker, count == 1 ? " GPU" : " GPUs"));
  }
  return join("saw ", joined(seen, " and "), ", which Ferry cannot use");
}

std::string explain_gpu(const Assignment& assignment, size_t rank) {
  const Claim& claim = assignment.claims[rank];
  if (!assignment.gpus[rank]) return explain_no_gpu(assignment.machine);
  const std::string where = relation(gpu_distance(assignment, rank), "its cores");
  if (!claim.chosen_gpu.empty()) return "GPU chosen by the application, " + where;
  return (claim.gpus.size() == 1 ? "the only visible GPU, " : "nearest GPU, ") + where;
}

std::string explain_nic(const Assignment& assignment, size_t rank) {
  const Claim& claim = assignment.claims[rank];
  const std::vector<NicPort>& nics = assignment.machine.nics;
  if (claim.fallback_nics && !assignment.nics[rank]) return "UCX can drive no RDMA NIC here";
  if (!claim.own_nics.empty()) return "NIC from UCX_NET_DEVICES";
  if (!assignment.nics[rank]) {
    if (nics.empty()) return "no RDMA NIC, so UCX chooses";
    return (claim.why_no_nic.empty() ? "no RDMA port is up" : claim.why_no_nic) +
           ", so UCX chooses";
  }
  const Distance chosen = assignment.distance_to(rank, nics[*assignment.nics[rank]]);
  const char* const origin = claim.fallback_nics      ? "nearest NIC that UCX can drive, "
                             : claim.kept_nic.empty() ? "nearest NIC, "
                                                      : "NIC from start-up, ";
  std::string text = origin + relation(chosen, assignment.gpus[rank] ? "its GPU" : "its cores");
  for (const NicPort& nic : nics) {
    if (!nic.up && !(chosen < assignment.distance_to(rank, nic))) {
      text += join(" (", nic.name, " is down)");
    }
  }
  return text;
}

void check_cores(const Assignment& assignment, size_t rank, Warnings& warnings) {
  const Cpus& binding = assignment.claims[rank].cpus;
  // Ranks on different threads of one core count against that core.
  Cpus whole_cores;
  for (const Cpus& core : assignment.machine.cores) {
    if (overlap(core, binding)) whole_cores |= core;
  }
  const auto confined = [&](const Claim& claim) { return contains(whole_cores, claim.cpus); };
  const auto ranks = static_cast<size_t>(
      std::count_if(assignment.claims.begin(), assignment.claims.end(), confined));
  const size_t cores = count_cores(assignment.machine, binding);
  if (cores == 0 || ranks <= cores) return;
  warnings.push_back(join("more ranks than cores (", ranks, " on ", cores,
                          "): start fewer ranks on a node, or ask for more cores"));
}

void check_gpu(const Assignment& assignment, size_t rank, Warnings& warnings) {
  const std::optional<size_t> gpu = assignment.gpus[rank];
  if (!gpu) return;
  const auto users = [&](size_t card) {
    return std::count(assignment.gpus.begin(), assignment.gpus.end(), card);
  };
  if (users(*gpu) > 1) {
    bool one_is_idle = false;
    for (size_t card = 0; card < assignment.machine.gpus.size(); ++card) {
      one_is_idle = one_is_idle || users(card) == 0;
    }
    warnings.push_back(join("shared GPU (", users(*gpu), " ranks on ",
                            assignment.machine.gpus[*gpu].bus_id, ")",
                            one_is_idle ? " while another is idle: make every GPU visible and "
                                          "spread the ranks over the sockets, or leave them unbound"
                                        : ": start one rank for each GPU, or run CUDA MPS"));
  }
  if (gpu_distance(assignment, rank).kind == Distance::other_socket) {
    warnings.push_back(join("far GPU (on another socket than the cores): bind the rank within ",
                            cpu_list(assignment.machine.gpus[*gpu].site.near_cpus()),
                            ", or let it see a nearer GPU"));
  }
}

void check_nic(const Assignment& assignment, size_t rank, Warnings& warnings) {
  const std::vector<NicPort>& nics = assignment.machine.nics;
  const bool users_own = !assignment.claims[rank].own_nics.empty();
  if (!assignment.nics[rank]) {
    const auto up = [](const NicPort& nic) { return nic.up; };
    if (!users_own && !nics.empty() && std::none_of(nics.begin(), nics.end(), up)) {
      warnings.emplace_back("every RDMA port is down, so nodes talk over TCP: check with ibstat");
    }
    return;
  }
  const NicPort& nic = nics[*assignment.nics[rank]];
  if (!nic.up) {
    warnings.push_back(join(nic.name, " is down: name another in UCX_NET_DEVICES, or unset it"));
  } else if (assignment.distance_to(rank, nic).kind == Distance::other_socket) {
    warnings.push_back(
        join("far NIC (", nic.name, " is on another socket than the ",
             assignment.gpus[rank] ? "GPU" : "cores", "): ",
             users_own ? "unset UCX_NET_DEVICES"
                       : "bring up a nearer port, or put the ranks that talk most on its socket"));
  }
}

}  // namespace

std::string explain(const Assignment& assignment, size_t rank) {
  return join(explain_cores(assignment, rank), "; ", explain_gpu(assignment, rank), "; ",
              explain_nic(assignment, rank));
}

Warnings find_warnings(const Assignment& assignment, size_t rank) {
  Warnings warnings;
  check_cores(assignment, rank, warnings);
  check_gpu(assignment, rank, warnings);
  check_nic(assignment, rank, warnings);
  return warnings;
}

}  // namespace ferry
