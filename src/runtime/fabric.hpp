// What carries a job's bytes between nodes. Every rank comes to the same kind.
#pragma once

#include "bootstrap/roster.hpp"
#include "runtime/placer.hpp"

namespace ferry {

// For a rank's card.
void describe_own_fabric(Card::Facts& facts, const Settings& settings);

// If the user asks for it, or else for this reason.
bool needs_mpi(const Roster& roster, const Settings& settings);
inline constexpr const char* no_fabric_for_ucx = "UCX has neither RDMA nor TCP on every node";

struct Devices {
  std::string names;   // for UCX_NET_DEVICES; empty if the user has set it
  std::string notice;  // if they are not what this rank would have liked
};

// The nearest RDMA port that UCX can drive and, unless every rank has one, one interface for TCP.
Devices choose_devices(const Roster& roster, const Placer& placer);

}  // namespace ferry
