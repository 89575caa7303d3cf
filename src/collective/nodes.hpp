// Which ranks of a communicator share a node. Built once, and the same on all of them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ferry {

// Nodes are numbered from 0, in the order of their lowest ranks.
class Nodes {
 public:
  // One id for each rank; ranks with equal ids share a node.
  explicit Nodes(std::span<const int> ids);

  int count() const { return static_cast<int>(leaders_.size()); }
  int node_of(int rank) const { return node_of_[static_cast<size_t>(rank)]; }
  // The lowest rank of each node.
  std::span<const int> leaders() const { return leaders_; }
  // In ascending order.
  std::span<const int> ranks_on(int node) const {
    return std::span(lined_up_).subspan(static_cast<size_t>(start_of(node)),
                                        static_cast<size_t>(start_of(node + 1) - start_of(node)));
  }

  // These give a rank's position, and where each node starts, when the ranks are sorted by node.
  // One extra start marks the end.
  int position_of(int rank) const { return position_of_[static_cast<size_t>(rank)]; }
  int start_of(int node) const { return starts_[static_cast<size_t>(node)]; }
  std::span<const int> starts() const { return starts_; }
  // Whether sorting by node leaves the ranks in order.
  bool are_consecutive() const { return consecutive_; }

 private:
  std::vector<int> node_of_;
  std::vector<int> position_of_;
  std::vector<int> lined_up_;
  std::vector<int> starts_;
  std::vector<int> leaders_;
  bool consecutive_ = true;
};

}  // namespace ferry
