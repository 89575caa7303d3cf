#include "engine/blame.hpp"

#include <algorithm>

#include "base/rank_names.hpp"

namespace ferry {
namespace {

// What a failure's text has left for them.
constexpr size_t room_for_sightings = 400;

const Sighting& sighting_of(const Roll& roll, int rank) { return roll[static_cast<size_t>(rank)]; }

std::string with_sightings(std::string text, const std::vector<int>& ranks, const Roll& roll) {
  for (const int rank : ranks) {
    const std::string more = join("; rank ", rank, " ", sighting_of(roll, rank).activity.text);
    if (rank != ranks.front() && text.size() + more.size() > room_for_sightings) break;
    text += more;
  }
  return text;
}

// Those that wait for nobody come first: the others are likely to be waiting for them.
std::string blame_the_absent(std::vector<int> absent, const Roll& roll) {
  std::stable_partition(absent.begin(), absent.end(), [&](int rank) {
    return sighting_of(roll, rank).activity.awaited_world_rank < 0;
  });
  return with_sightings(name_absentees(absent, "arrived"), absent, roll);
}

// Follows who waits for whom, to a rank that waits for no member or back to one on the way.
std::string blame_the_end_of_the_line(const Context& context, const Stall& stall,
                                      const Roll& roll) {
  std::string text = join("rank ", context.rank, " is still waiting for ", stall.awaited());
  if (stall.ranks.empty() || stall.ranks.front() == FERRY_ANY_SOURCE) return text;
  std::vector<bool> passed(roll.size());
  passed[static_cast<size_t>(context.rank)] = true;
  int last = stall.ranks.front();
  int next = last;
  for (; next >= 0 && !passed[static_cast<size_t>(next)];
       next = context.rank_of(sighting_of(roll, last).activity.awaited_world_rank)) {
    passed[static_cast<size_t>(last = next)] = true;
  }
  if (next >= 0) {
    text += ", in a circle of ranks that wait for each other";
  } else if (last != stall.ranks.front()) {
    text =
        join("rank ", last, " holds up rank ", stall.ranks.front(), ", and so rank ", context.rank);
  }
  return with_sightings(text, {last}, roll);
}

}  // namespace

std::string blame(const Context& context, const Stall& stall, const Roll& roll) {
  std::vector<int> absent;
  for (int rank = 0; rank < context.size() && stall.collective; ++rank) {
    if (sighting_of(roll, rank).calls_posted <= context.calls.finished) absent.push_back(rank);
  }
  return absent.empty() ? blame_the_end_of_the_line(context, stall, roll)
                        : blame_the_absent(std::move(absent), roll);
}

}  // namespace ferry
