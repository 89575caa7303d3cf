// The placement's choices as indices into the machine's lists, before they are turned into text.
#pragma once

#include "topology/placement.hpp"
#include "topology/spread.hpp"

namespace ferry {

struct Assignment {
  const Machine& machine;
  std::span<const Claim> claims;
  std::vector<Cpus> cpus;
  Picks gpus;
  Picks nics;

  // From the rank's GPU, or from its cores if it has none.
  Distance distance_to(size_t rank, const NicPort& nic) const {
    return gpus[rank] ? distance(machine.gpus[*gpus[rank]].site, nic.site)
                      : distance(cpus[rank], nic.site);
  }
};

std::string explain(const Assignment& assignment, size_t rank);
// Ranks with the same problem get the same text, so that a report can merge them.
std::vector<std::string> find_warnings(const Assignment& assignment, size_t rank);

}  // namespace ferry
