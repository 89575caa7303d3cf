// Making a communicator of ranks that have their own way to meet, such as an MPI communicator's.
#include "comm/communicators.hpp"

namespace ferry {
namespace {

struct Introduction {
  uint64_t job_id;
  Member member;
  uint64_t debugs_in_detail;
};

}  // namespace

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
    if (theirs.job_id != mine.job_id) {
      fail(FERRY_ERR_UNSUPPORTED, "the ranks of mpi_comm did not start Ferry together");
    }
    members.push_back(theirs.member);
    child->context().compares_first |= theirs.debugs_in_detail != 0;
  }
  return adopt_child(std::move(child), world_ != nullptr ? *world_ : *inner_world_,
                     join("mpi/", ++groups_joined_), std::move(members));
}

}  // namespace ferry
