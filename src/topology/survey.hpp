// Reduces hwloc's tree to a Machine.
#pragma once

#include <hwloc.h>

#include "topology/machine.hpp"

namespace ferry {

Cpus cpus_of(hwloc_const_cpuset_t set);
Machine survey(hwloc_topology_t topology);

}  // namespace ferry
