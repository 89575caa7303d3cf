// An optimal semi-matching: each rank joins the least used device that it can reach, directly or
// by moving earlier ranks to other options of theirs.
#include "topology/spread.hpp"

#include <algorithm>
#include <map>

namespace ferry {
namespace {

void add_rank(size_t newcomer, const std::vector<Options>& options, Picks& picks,
              std::vector<size_t>& load) {
  Picks mover(load.size());  // for each device that was reached, the rank that would move there
  std::vector<size_t> reached;
  const auto reach_from = [&](size_t rank) {
    for (const size_t device : options[rank]) {
      if (mover[device]) continue;
      mover[device] = rank;
      reached.push_back(device);
    }
  };
  reach_from(newcomer);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (size_t rank = 0; rank < newcomer; ++rank) {
      if (picks[rank] == reached[next]) reach_from(rank);
    }
  }
  std::optional<size_t> device = *std::min_element(
      reached.begin(), reached.end(), [&](size_t a, size_t b) { return load[a] < load[b]; });
  ++load[*device];
  while (device) std::swap(device, picks[*mover[*device]]);
}

// Neighbouring ranks tend to talk most, so they get neighbouring devices.
void put_in_order(const std::vector<Options>& options, Picks& picks) {
  std::map<Options, std::vector<size_t>> alike;
  for (size_t rank = 0; rank < options.size(); ++rank) alike[options[rank]].push_back(rank);
  for (const auto& [shared, ranks] : alike) {
    Picks theirs;
    for (const size_t rank : ranks) theirs.push_back(picks[rank]);
    std::sort(theirs.begin(), theirs.end());
    for (size_t i = 0; i < ranks.size(); ++i) picks[ranks[i]] = theirs[i];
  }
}

}  // namespace

Picks spread(const std::vector<Options>& options, size_t devices) {
  Picks picks(options.size());
  std::vector<size_t> load(devices);
  for (size_t rank = 0; rank < options.size(); ++rank) {
    if (!options[rank].empty()) add_rank(rank, options, picks, load);
  }
  put_in_order(options, picks);
  return picks;
}

}  // namespace ferry
