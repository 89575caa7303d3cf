// Which cores, GPU and NIC suit each rank of a node. Every rank computes the same answer.
#pragma once

#include <span>

#include "topology/machine.hpp"

namespace ferry {

// A rank's constraints and earlier choices, which are the input of the placement.
struct Claim {
  Cpus cpus;                                 // its binding
  std::vector<std::string> gpus;             // the bus ids that it can see, by CUDA ordinal
  std::string chosen_gpu;                    // by the application
  std::string own_nics;                      // the user's UCX_NET_DEVICES
  std::string kept_nic;                      // one that Ferry has opened already
  std::string why_no_nic;                    // if it could not use one
  std::optional<std::string> fallback_nics;  // used because UCX could not drive the first choice
};

struct Placement {
  Cpus cpus;
  int numa_node = -1;
  std::string gpu;  // a bus id, or empty
  int gpu_ordinal = -1;
  std::string nic;                      // empty if UCX is to choose
  std::vector<std::string> spare_nics;  // the other ports that are up, best first
  std::string why;
  std::vector<std::string> warnings;

  bool operator==(const Placement&) const = default;
};

std::vector<Placement> place(Machine machine, std::span<const Claim> claims);
Placement place_one(Machine machine, std::span<const Claim> claims, size_t rank);

}  // namespace ferry
