// Divides cores among ranks that the launcher has bound to the same set.
#pragma once

#include "topology/machine.hpp"

namespace ferry {

size_t count_cores(const Machine& machine, const Cpus& cpus);

// One part of `cpus` for each rank, in whole cores, as even as the boundaries of sockets and NUMA
// nodes allow. Those are ignored if they would leave a rank under half of an even share. Parts
// overlap only if there are more ranks than hardware threads.
std::vector<Cpus> partition_cpus(const Machine& machine, const Cpus& cpus, size_t ranks);

}  // namespace ferry
