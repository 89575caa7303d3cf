// Divides a sequence of places among ranks. A place is, for example, a NUMA node whose units are
// cores.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ferry {

struct Place {
  size_t units = 0;
  size_t group = 0;  // such as its socket; a group's places are neighbours
};

// How many consecutive units each rank gets. A share is part of one place, or whole places of one
// group, or whole groups. The smallest share is as large as that allows, and the rest as even.
// Empty if some share would be below `least`, which is at least 1.
std::vector<size_t> apportion(std::span<const Place> places, size_t ranks, size_t least);

// Sizes that differ by one at most.
std::vector<size_t> even_shares(size_t units, size_t ranks);

}  // namespace ferry
