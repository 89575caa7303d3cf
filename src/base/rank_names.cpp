#include "base/rank_names.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/operation.hpp"

namespace ferry {

std::string name_ranks(std::vector<int> ranks) {
  constexpr size_t longest = 200;
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::string names;
  auto next = ranks.begin();
  while (next != ranks.end() && names.size() < longest) {
    const auto gap = std::adjacent_find(next, ranks.end(), [](int a, int b) { return b != a + 1; });
    const auto last = gap == ranks.end() ? gap - 1 : gap;
    names += (names.empty() ? "" : ", ") + name_rank(*next);
    if (last - next >= 3) names += " to " + name_rank(*(next = last));
    ++next;
  }
  return next == ranks.end() ? names : join(names, " and ", ranks.end() - next, " more");
}

std::string name_absentees(const std::vector<int>& ranks, std::string_view what_they_have_not) {
  return join(name_ranks(ranks), ranks.size() == 1 ? " has not " : " have not ",
              what_they_have_not);
}

}  // namespace ferry
