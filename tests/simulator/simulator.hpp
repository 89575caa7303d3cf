// Runs the plans of all ranks of a call in one process.
//
// A send completes only when it meets its receive, the strictest timing that plans allow. Messages
// match in a fixed order and hazards are refused, so one run stands for every possible timing.
#pragma once

#include <functional>
#include <set>

#include "memory.hpp"
#include "scenario.hpp"

namespace ferry::simulator {

// The bytes that enter and leave one part of the machine.
struct Crossing {
  size_t in = 0;
  size_t out = 0;
};

// Each figure is the largest over the ranks, or over the parts of the machine.
struct Report {
  size_t rounds = 0;  // of messages, along the longest chain that waits on one another
  size_t passes = 0;
  size_t scratch_bytes = 0;
  size_t bytes_sent = 0;
  size_t bytes_off_node = 0;  // sent
  size_t off_node_peers = 0;
  size_t messages = 0;  // sent and received
  Crossing node, socket, numa_node, cache;
  std::set<uint32_t> orders;  // the order hashes of a reduction's results
  uint64_t order_digest = 0;  // of those, element by element
};

using Planner = std::function<bool(const Call&, const Tuning&, size_t pass, Plan&)>;

Tuning tuning_of(const Scenario& scenario);

// Throws a Violation at the first broken rule, deadlock or wrong result.
Report simulate(const Scenario& scenario, const Planner& planner = build_plan);

}  // namespace ferry::simulator
