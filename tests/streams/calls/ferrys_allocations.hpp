// Counts the calls of operator new that libferry makes, on any thread. The stand-ins allocate too.
#pragma once

#include <cstdint>

namespace ranks {

uint64_t ferrys_allocations();

}  // namespace ranks
