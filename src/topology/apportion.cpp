#include "topology/apportion.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace ferry {
namespace {

// The best way to serve some ranks from one place onwards. Its first step gives the places before
// `end` to `ranks` of them.
struct Way {
  // The cost is the sum of the squared shares. Ties are broken by how far the ranks are from an
  // even spread over the places, so that extra ranks do not gather on one socket.
  std::pair<size_t, size_t> cost;
  size_t end = 0;
  size_t ranks = 0;
};

size_t sum_of_squares(size_t units, size_t ranks) {
  const size_t small = units / ranks;
  return ranks * small * small + units % ranks * (2 * small + 1);
}

bool may_join(std::span<const Place> places, size_t first, size_t end) {
  const auto between_groups = [&](size_t at) {
    return at == 0 || at == places.size() || places[at - 1].group != places[at].group;
  };
  return places[first].group == places[end - 1].group ||
         (between_groups(first) && between_groups(end));
}

// `before` holds the units before each place, and then all of them.
std::vector<size_t> best_shares(std::span<const Place> places, const std::vector<size_t>& before,
                                size_t ranks, size_t least) {
  // By first place, then by the number of ranks served before it.
  std::vector ways(places.size() + 1, std::vector<std::optional<Way>>(ranks + 1));
  ways.back().back() = Way{};
  for (size_t first = places.size(); first-- > 0;) {
    for (size_t served = 0; served < ranks; ++served) {
      std::optional<Way>& best = ways[first][served];
      const auto consider = [&](size_t end, size_t takers) {
        const std::optional<Way>& rest = ways[end][served + takers];
        const size_t units = before[end] - before[first];
        if (!rest || units < takers * least) return;
        const size_t reached = before[end] * ranks;
        const size_t due = (served + takers) * before.back();
        const size_t drift = std::max(reached, due) - std::min(reached, due);
        const std::pair cost(rest->cost.first + sum_of_squares(units, takers),
                             rest->cost.second + drift);
        if (!best || cost < best->cost) best = Way{cost, end, takers};
      };
      for (size_t takers = std::min(ranks - served, places[first].units); takers > 0; --takers) {
        consider(first + 1, takers);
      }
      for (size_t end = first + 2; end <= places.size(); ++end) {
        if (may_join(places, first, end)) consider(end, 1);
      }
    }
  }
  std::vector<size_t> shares;
  for (size_t first = 0; first < places.size();) {
    const std::optional<Way>& way = ways[first][shares.size()];
    if (!way) return {};
    for (const size_t share : even_shares(before[way->end] - before[first], way->ranks)) {
      shares.push_back(share);
    }
    first = way->end;
  }
  return shares;
}

}  // namespace

std::vector<size_t> apportion(std::span<const Place> places, size_t ranks, size_t least) {
  std::vector<size_t> before{0};
  for (const Place& place : places) before.push_back(before.back() + place.units);
  for (size_t smallest = before.back() / ranks; smallest >= least; --smallest) {
    std::vector<size_t> shares = best_shares(places, before, ranks, smallest);
    if (!shares.empty()) return shares;
  }
  return {};
}

std::vector<size_t> even_shares(size_t units, size_t ranks) {
  std::vector<size_t> shares(ranks);
  for (size_t i = 0; i < ranks; ++i) shares[i] = (i + 1) * units / ranks - i * units / ranks;
  return shares;
}

}  // namespace ferry
