#include "health/blame.hpp"

#include <algorithm>

namespace ferry {
namespace {

// What a failure's text has left for them.
constexpr size_t room_for_activities = 400;

const RollEntry& entry_of(const Roll& roll, int rank) { return roll[static_cast<size_t>(rank)]; }

std::string with_activities(std::string text, const std::vector<int>& ranks, const Roll& roll) {
  for (const int rank : ranks) {
    const std::string more = join("; rank ", rank, " ", entry_of(roll, rank).activity.text);
    if (rank != ranks.front() && text.size() + more.size() > room_for_activities) break;
    text += more;
  }
  return text;
}

// Those that wait for nobody come first: the others are likely to be waiting for them.
std::string blame_the_absent(std::vector<int> absent, const Roll& roll) {
  std::stable_partition(absent.begin(), absent.end(), [&](int rank) {
    return entry_of(roll, rank).activity.awaited_world_rank < 0;
  });
  return with_activities(name_absentees(absent, "arrived"), absent, roll);
}

// Follows who waits for whom, to a rank that waits for no member or back to one on the way.
std::string blame_the_end_of_the_chain(const Context& context, const Stall& stall,
                                       const Roll& roll) {
  std::string text = join("rank ", context.rank, " is still waiting for ", stall.awaited());
  if (stall.ranks.empty() || stall.ranks.front() == FERRY_ANY_SOURCE) return text;
  std::vector<bool> passed(roll.size());
  passed[static_cast<size_t>(context.rank)] = true;
  int last = stall.ranks.front();
  int next = last;
  for (; next >= 0 && !passed[static_cast<size_t>(next)];
       next = context.rank_of(entry_of(roll, last).activity.awaited_world_rank)) {
    passed[static_cast<size_t>(last = next)] = true;
  }
  if (next >= 0) {
    text += ", in a circle of ranks that wait for each other";
  } else if (last != stall.ranks.front()) {
    text =
        join("rank ", last, " holds up rank ", stall.ranks.front(), ", and so rank ", context.rank);
  }
  return with_activities(text, {last}, roll);
}

}  // namespace

std::string blame(const Context& context, const Stall& stall, const Roll& roll) {
  std::vector<int> absent;
  for (int rank = 0; rank < context.size() && stall.collective; ++rank) {
    if (entry_of(roll, rank).calls_posted <= context.calls.finished) absent.push_back(rank);
  }
  return absent.empty() ? blame_the_end_of_the_chain(context, stall, roll)
                        : blame_the_absent(std::move(absent), roll);
}

}  // namespace ferry
