// Making communicators: one all-gather over the parent, of each rank's wish and new context.
#include <algorithm>
#include <numeric>

#include "comm/communicators.hpp"

namespace ferry {
namespace {

struct Entry {
  Communicators::Wish wish;
  uint32_t context;
  uint32_t debugs_in_detail;
};

const char* function_name(Communicators::Way way) {
  constexpr std::array names = {"ferry_comm_split", "ferry_comm_dup", "ferry_comm_subgroup",
                                "ferry_comm_split_blocks", "ferry_comm_create_on_stream"};
  return names.at(static_cast<size_t>(way));
}

// Every rank has all the entries, so all find the same disagreement.
std::string find_disagreement(const std::vector<Entry>& entries) {
  std::vector<int> by_color(entries.size());
  std::iota(by_color.begin(), by_color.end(), 0);
  const auto wish_of = [&](int rank) { return entries[static_cast<size_t>(rank)].wish; };
  for (const int rank : by_color) {
    if (wish_of(rank).way == wish_of(0).way) continue;
    return join("rank ", rank, " called ", function_name(wish_of(rank).way), ", rank 0 called ",
                function_name(wish_of(0).way));
  }
  std::stable_sort(by_color.begin(), by_color.end(),
                   [&](int a, int b) { return wish_of(a).color < wish_of(b).color; });
  for (auto first = by_color.begin(); first != by_color.end();) {
    const auto last = std::find_if(
        first, by_color.end(), [&](int r) { return wish_of(r).color != wish_of(*first).color; });
    const uint64_t digest = digest_of_ranks({first, last});
    for (; first != last; ++first) {
      const uint64_t expected = wish_of(*first).members_digest;
      if (expected == 0 || expected == digest) continue;
      return join("the ranks in rank ", *first, "'s group did not all ask for that group");
    }
  }
  return {};
}

}  // namespace

std::string child_name(const std::string& parent, const std::string& suffix) {
  constexpr size_t longest = 60;
  const std::string name = join(parent, "/", suffix);
  return name.size() <= longest ? name : "..." + name.substr(name.size() - longest);
}

uint64_t digest_of_ranks(std::span<const int> ranks) {
  uint64_t digest = 0;
  for (const int rank : ranks) digest = mix(digest, static_cast<uint64_t>(rank));
  return digest | 1;
}

Communicator* Communicators::split(Communicator& parent, const Wish& wish) {
  std::unique_ptr<Communicator> child = wish.color != FERRY_NO_COLOR ? new_communicator() : nullptr;
  const std::vector<Entry> entries =
      parent.gather_on_host(Entry{wish, child ? child->context().id : 0, logs(DebugLevel::detail)});
  Context& family = parent.context();
  if (const std::string difference = find_disagreement(entries); !difference.empty()) {
    const std::string title = family.title(Operation::split, family.calls.finished);
    engine_.health().failures.fail(family, {FERRY_ERR_MISMATCH, title + ": " + difference},
                                   Tell::nobody);
    parent.check_usable();
  }
  const uint64_t number = ++parent.splits;
  if (!child) return nullptr;

  std::vector<size_t> ranks;
  for (size_t rank = 0; rank < entries.size(); ++rank) {
    if (entries[rank].wish.color == wish.color) ranks.push_back(rank);
  }
  std::stable_sort(ranks.begin(), ranks.end(),
                   [&](size_t a, size_t b) { return entries[a].wish.key < entries[b].wish.key; });
  std::vector<Member> members;
  members.reserve(ranks.size());
  for (const size_t rank : ranks) {
    members.push_back({family.members[rank].world_rank, entries[rank].context});
    child->context().compares_first |= entries[rank].debugs_in_detail != 0;
  }
  const std::string suffix =
      join(number, wish.way == Way::dup || wish.way == Way::on_stream ? "" : join(".", wish.color));
  return &adopt_child(std::move(child), parent, child_name(family.name, suffix),
                      std::move(members));
}

}  // namespace ferry
