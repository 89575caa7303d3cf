#pragma once

#include "options.hpp"

namespace ranks {

// For tests/rigs/hosts 2,1,1. One host's link is cut at a random moment, and both sides shrink:
// exactly one of them must go on.
void run_with_cut_link(ferry_comm world, const Options& options);

}  // namespace ranks
