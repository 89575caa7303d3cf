#include "collective/nodes.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace ferry {

Nodes::Nodes(std::span<const int> ids) : position_of_(ids.size()), lined_up_(ids.size()) {
  std::unordered_map<int, int> numbers;
  for (const int id : ids) {
    node_of_.push_back(numbers.try_emplace(id, static_cast<int>(numbers.size())).first->second);
  }
  consecutive_ = std::is_sorted(node_of_.begin(), node_of_.end());

  std::iota(lined_up_.begin(), lined_up_.end(), 0);
  std::stable_sort(lined_up_.begin(), lined_up_.end(),
                   [this](int left, int right) { return node_of(left) < node_of(right); });

  int position = 0;
  for (const int rank : lined_up_) {
    if (node_of(rank) == count()) {
      leaders_.push_back(rank);
      starts_.push_back(position);
    }
    position_of_[static_cast<size_t>(rank)] = position++;
  }
  starts_.push_back(position);
}

}  // namespace ferry
