// Kills or stops a random rank at a random moment of a workload. The others must name it, shrink
// the world and work on; a stopped rank is woken later, and must learn that it has been left
// behind.
#pragma once

#include "options.hpp"

namespace ranks {

// Ends with ferry_finalize.
void run_with_fault(ferry_comm world, const Options& options);

}  // namespace ranks
