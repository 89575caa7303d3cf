#include "collective/hierarchy.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

namespace ferry {
namespace {

// A level costs a round, and each member a message. A round is dearer across the network, and
// dearest where it means that every rank must get a turn on a shared core.
constexpr int most_members_on_a_node = 8;
constexpr int most_members_across_nodes = 16;
constexpr int most_members_when_crowded = 64;

constexpr size_t depths = 4;
// The lowest rank of a rank's node, socket, NUMA node and cache, from the outside in.
using Path = std::array<int, depths>;

std::vector<Path> paths_of(std::span<const Locality> ranks) {
  const bool numa_nodes_span_sockets = std::ranges::any_of(ranks, [](const Locality& place) {
    return place.numa_node >= 0 && place.numa_node < place.socket;
  });
  std::vector<Path> paths(ranks.size());
  for (size_t depth = 0; depth < depths; ++depth) {
    std::map<std::pair<int, int>, int> lowest;
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
      const Locality& place = ranks[rank];
      Path numbers{place.node, place.socket, place.numa_node, place.cache};
      if (numa_nodes_span_sockets) std::swap(numbers[1], numbers[2]);
      const std::pair key(depth == 0 ? 0 : paths[rank][depth - 1], numbers[depth]);
      paths[rank][depth] = lowest.try_emplace(key, static_cast<int>(rank)).first->second;
    }
  }
  return paths;
}

// The size for the groups into which `members` are bundled, so that the levels come out alike.
int bundle_size(int members, int most) {
  int levels = 1;
  for (int64_t reach = most; reach < members; reach *= most) ++levels;
  const int even = static_cast<int>(std::ceil(std::pow(members, 1.0 / levels) - 1e-9));
  for (int size = even; size <= most; ++size) {
    if (members % size == 0) return size;
  }
  return even;
}

}  // namespace

Hierarchy::Hierarchy(std::span<const Locality> ranks)
    : ranks_(ranks.size()),
      positions_(ranks.size()),
      crowded_(std::ranges::any_of(ranks, &Locality::crowded)) {
  const int size = static_cast<int>(ranks.size());
  const std::vector<Path> paths = paths_of(ranks);
  const auto path_of = [&](int rank) -> const Path& { return paths[static_cast<size_t>(rank)]; };
  std::iota(ranks_.begin(), ranks_.end(), 0);
  std::ranges::stable_sort(ranks_, {}, path_of);
  in_rank_order_ = std::ranges::is_sorted(ranks_);
  for (int position = 0; position < size; ++position)
    positions_[static_cast<size_t>(rank_at(position))] = position;

  std::vector<int> members(ranks.size() + 1);
  std::iota(members.begin(), members.end(), 0);
  for (size_t depth = depths; depth-- > 0;) {
    std::vector<int> groups;
    for (int position = 0; position < size; ++position) {
      if (position == 0 ||
          path_of(rank_at(position))[depth] != path_of(rank_at(position - 1))[depth])
        groups.push_back(position);
    }
    groups.push_back(size);
    add_levels(members, groups, crowded_ ? most_members_when_crowded : most_members_on_a_node);
    members = std::move(groups);
  }
  node_level_ = top();
  add_levels(members, {0, size}, most_members_across_nodes);
}

int Hierarchy::group_of(int level, int rank) const {
  if (level < 0) return position_of(rank);
  const std::vector<int>& firsts = at(level).first_positions;
  return static_cast<int>(std::ranges::upper_bound(firsts, position_of(rank)) - firsts.begin()) - 1;
}

// Both lists hold first positions, and the end.
Hierarchy::Level Hierarchy::level_of(std::vector<int> groups, const std::vector<int>& members) {
  Level level{std::move(groups), {}, 0};
  for (const int position : level.first_positions) {
    const int first =
        static_cast<int>(std::ranges::lower_bound(members, position) - members.begin());
    if (position > 0) level.widest = std::max(level.widest, first - level.first_members.back());
    level.first_members.push_back(first);
  }
  return level;
}

void Hierarchy::add_levels(std::vector<int> members, const std::vector<int>& groups,
                           int most_members) {
  if (members.size() == groups.size()) return;
  for (;;) {
    Level level = level_of(groups, members);
    if (level.widest <= most_members) return levels_.push_back(std::move(level));
    const int size = bundle_size(level.widest, most_members);
    std::vector<int> bundles;
    for (int group = 0; group + 1 < static_cast<int>(groups.size()); ++group) {
      const Interval run = run_in(level.first_members, group);
      const int64_t count = (run.size() + size - 1) / size;
      for (int64_t bundle = 0; bundle < count; ++bundle)
        bundles.push_back(members[static_cast<size_t>(run.begin + bundle * run.size() / count)]);
    }
    bundles.push_back(groups.back());
    levels_.push_back(level_of(bundles, members));
    members = std::move(bundles);
  }
}

}  // namespace ferry
