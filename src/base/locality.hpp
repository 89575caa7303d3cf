// Where a rank runs.
#pragma once

#include <cstdint>

namespace ferry {

// Ranks with equal numbers share that part of the machine. Within a node, -1 stands for a rank
// whose CPUs lie in more than one.
struct Locality {
  int32_t node = 0;
  int16_t socket = -1;
  int16_t numa_node = -1;
  int16_t cache = -1;    // the last level
  bool crowded = false;  // its machine has more ranks than CPUs for them
};

}  // namespace ferry
