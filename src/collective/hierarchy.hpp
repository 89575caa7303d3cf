// A communicator's ranks as nested groups. Built once, and the same on all of them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/locality.hpp"
#include "collective/peers.hpp"

namespace ferry {

// The members of a group at level 0 are ranks, and those at any higher level are groups of the
// level below. The top level is one group. Caches, NUMA nodes, sockets and nodes each make a level
// if they divide the ranks further, and more levels are added until no group has many members.
//
// A rank's position is its place when the ranks are sorted by group. At level -1, each position
// is a group of its own.
class Hierarchy {
 public:
  static constexpr int most_levels = 20;

  Hierarchy() = default;
  explicit Hierarchy(std::span<const Locality> ranks);

  int levels() const { return static_cast<int>(levels_.size()); }
  int top() const { return levels() - 1; }
  int nodes() const { return groups(node_level_); }
  // The level whose groups are the nodes. Above it, members talk through the network.
  int node_level() const { return node_level_; }
  bool crowded() const { return crowded_; }

  int groups(int level) const {
    return static_cast<int>(level < 0 ? ranks_.size() : at(level).first_members.size() - 1);
  }
  // The most members that a group of that level has.
  int widest(int level) const { return at(level).widest; }
  Interval members(int level, int group) const { return run_in(at(level).first_members, group); }
  Interval positions(int level, int group) const {
    return level < 0 ? Interval{group, group + 1} : run_in(at(level).first_positions, group);
  }
  int group_of(int level, int rank) const;

  int rank_at(int position) const { return ranks_[static_cast<size_t>(position)]; }
  int position_of(int rank) const { return positions_[static_cast<size_t>(rank)]; }
  bool is_in_rank_order() const { return in_rank_order_; }

 private:
  // Each list has an entry for each group, and one more that marks the end.
  struct Level {
    std::vector<int> first_positions;
    std::vector<int> first_members;
    int widest = 0;
  };

  static Interval run_in(const std::vector<int>& firsts, int group) {
    return {firsts[static_cast<size_t>(group)], firsts[static_cast<size_t>(group) + 1]};
  }
  static Level level_of(std::vector<int> groups, const std::vector<int>& members);
  const Level& at(int level) const { return levels_[static_cast<size_t>(level)]; }
  void add_levels(std::vector<int> members, const std::vector<int>& groups, int most_members);

  std::vector<int> ranks_;
  std::vector<int> positions_;
  std::vector<Level> levels_;
  int node_level_ = -1;
  bool in_rank_order_ = true;
  bool crowded_ = false;
};

}  // namespace ferry
