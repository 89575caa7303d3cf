// Making a communicator without the other ranks: through messages among its members, or through
// their own way to meet, such as an MPI communicator.
#include "comm/communicators.hpp"

namespace ferry {
namespace {

struct Introduction {
  uint64_t common;  // must be the same for all members
  Member member;
  uint64_t debugs_in_detail;
};

// Bruck's all-gather. `all` starts with this rank's, and ends up in the order of the list from
// there.
void introduce(Communicator& parent, std::span<const int> ranks, size_t own, int tag,
               std::span<Introduction> all) {
  const size_t n = ranks.size();
  for (size_t known = 1; known < n; known *= 2) {
    const size_t bytes = std::min(known, n - known) * sizeof(Introduction);
    const int source = ranks[(own + known) % n];
    const int target = ranks[(own + n - known) % n];
    const std::array<ferry_p2p, 2> round = {
        {{FERRY_SEND, all.data(), bytes, FERRY_BYTE, target, group_tag(tag), nullptr, nullptr, {}},
         {FERRY_RECV,
          &all[known],
          bytes,
          FERRY_BYTE,
          source,
          group_tag(tag),
          nullptr,
          nullptr,
          {}}}};
    try {
      parent.exchange_on_host(round);
    } catch (const Error& error) {
      if (error.status() != FERRY_ERR_TRUNCATED) throw;
    }
    if (all[known].common == all[0].common) continue;
    parent.end({FERRY_ERR_MISMATCH,
                join("ferry_comm_create_group on \"", parent.context().name, "\": rank ", source,
                     " and rank ", parent.rank(), " passed different lists of ranks")});
    parent.check_usable();
  }
}

}  // namespace

Communicator& Communicators::create_group(Communicator& parent, std::span<const int> ranks,
                                          int tag) {
  const Channel::Visit visit(parent.channel());
  std::unique_ptr<Communicator> child = new_communicator();
  const auto own = static_cast<size_t>(std::ranges::find(ranks, parent.rank()) - ranks.begin());
  std::vector<Introduction> all(ranks.size());
  all[0] = {digest_of_ranks(ranks),
            {runtime_.roster().rank(), child->context().id},
            logs(DebugLevel::detail)};
  try {
    introduce(parent, ranks, own, tag, all);
  } catch (const Error&) {
    // A peer may yet write to them.
    if (!parent.context().settled()) new std::vector<Introduction>(std::move(all));
    throw;
  }
  std::vector<Member> members(ranks.size());
  for (size_t i = 0; i < all.size(); ++i) {
    members[(own + i) % all.size()] = all[i].member;
    child->context().compares_first |= all[i].debugs_in_detail != 0;
  }
  return adopt_child(std::move(child), parent, child_name(parent.context().name, join("g", tag)),
                     std::move(members));
}

Communicator& Communicators::join_group(Bootstrap& group, Lock& lock) {
  std::unique_ptr<Communicator> child = new_communicator();
  const Introduction mine{runtime_.roster().job_id(),
                          {runtime_.roster().rank(), child->context().id},
                          logs(DebugLevel::detail)};
  std::vector<std::string> introductions;
  {
    const Duration timeout = start_up_timeout(runtime_.settings().timeout);
    // A rank that is late may be waiting for one of this rank's requests or threads.
    engine_.hand_over_to_thread();
    const Unlocked unlocked(lock);
    introductions = group.all_gather(as_text(bytes_of(mine)), timeout);
  }
  std::vector<Member> members;
  for (const std::string& text : introductions) {
    const auto theirs = read_as<Introduction>(bytes_of_text(text));
    if (theirs.common != mine.common) {
      fail(FERRY_ERR_UNSUPPORTED, "the ranks of mpi_comm did not start Ferry together");
    }
    members.push_back(theirs.member);
    child->context().compares_first |= theirs.debugs_in_detail != 0;
  }
  return adopt_child(std::move(child), world_ != nullptr ? *world_ : *inner_world_,
                     join("mpi/", ++groups_joined_), std::move(members));
}

}  // namespace ferry
