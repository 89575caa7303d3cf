// Says whose fault a timeout is, from what the members answered.
#pragma once

#include "engine/stall.hpp"

namespace ferry {

// rank 2 has not arrived; rank 2 is outside Ferry, after all_reduce #6 on "world"
std::string blame(const Context& context, const Stall& stall, const Roll& roll);

}  // namespace ferry
