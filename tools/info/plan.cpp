#include <cstdlib>

#include "report.hpp"
#include "topology/placement.hpp"
#include "topology/topology.hpp"

namespace info {
namespace {

// UCX_NET_DEVICES is ignored if it names none of the planned node's ports, since it is then meant
// for the node that we are running on.
std::string own_nics_for(const ferry::Machine& machine) {
  const char* variable = std::getenv("UCX_NET_DEVICES");
  std::string list = variable != nullptr ? variable : "";
  for (const ferry::NicPort& nic : machine.nics) {
    if (list.find(nic.name) != std::string::npos) return list;
  }
  return "";
}

ferry::Claim unbound_rank(const ferry::Machine& machine) {
  std::optional<std::string> visible;
  if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) visible = list;
  ferry::Claim claim;
  claim.cpus = machine.allowed;
  claim.gpus = ferry::visible_gpus(machine.gpus, visible);
  claim.own_nics = own_nics_for(machine);
  return claim;
}

}  // namespace

Report plan(const Options& options) {
  const ferry::Topology topology = options.topology ? ferry::Topology::from_file(*options.topology)
                                                    : ferry::Topology::of_this_node();
  const ferry::Claim claim = unbound_rank(topology.machine());
  const size_t ranks =
      options.ranks ? static_cast<size_t>(*options.ranks) : std::max<size_t>(claim.gpus.size(), 1);
  Report report;
  for (const ferry::Placement& placement : place(topology.machine(), std::vector(ranks, claim))) {
    report.ranks.push_back({"", ferry::cpu_list(placement.cpus), placement.gpu, placement.nic,
                            placement.why, placement.gpu_ordinal, placement.numa_node,
                            placement.warnings});
  }
  return report;
}

}  // namespace info
