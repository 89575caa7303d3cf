// The simulated machine. Every library under test runs on the same one.
#pragma once

#include <cstddef>
#include <ostream>

namespace ferry::simgrid_judge {

// In seconds, bytes a second and messages a second.
struct ClusterModel {
  double network_latency = 1e-6;
  double nic_bandwidth = 25e9;  // each way
  double nic_message_rate = 0;
  double memory_latency = 0.2e-6;
  double memory_bandwidth = 100e9;  // for all messages within a node together
  double core_bandwidth = 10e9;     // of one message within a node, a copy or a sum
  double message_overhead = 0.1e-6;
  size_t eager_bytes = 32768;  // a shorter message leaves at once, and its receiver copies it out
};

std::ostream& operator<<(std::ostream& stream, const ClusterModel& model);

// smpirun passes a platform no arguments, so $SIMULATED_NODES has the number of nodes, and
// $SIMULATED_MESSAGE_RATE the NIC's rate in millions.
const ClusterModel& model();

// Keeps the calling rank busy for as long as a core takes to copy or add up `bytes`.
void work_on(size_t bytes);

}  // namespace ferry::simgrid_judge
