// Shares devices among ranks as evenly as their options allow.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace ferry {

using Options = std::vector<size_t>;  // devices that suit a rank equally; ties go to the first
using Picks = std::vector<std::optional<size_t>>;

// One pick for each rank that has an option. Ranks with the same options get theirs in order.
Picks spread(const std::vector<Options>& options, size_t devices);

}  // namespace ferry
