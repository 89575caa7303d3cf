// Sets of ranks, in words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferry {

// "rank 2, rank 5 to rank 9", cut short if that gets long.
std::string name_ranks(std::vector<int> ranks);
// "rank 2 has not arrived"
std::string name_absentees(const std::vector<int>& ranks, std::string_view what_they_have_not);

}  // namespace ferry
