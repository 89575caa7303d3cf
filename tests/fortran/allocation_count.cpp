#include "../ranks/interface/allocations.hpp"

extern "C" uint64_t allocation_count() { return ranks::allocations_by_this_thread(); }
