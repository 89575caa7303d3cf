// Callbacks at deadlines and at the end, and groups whose members disagree.
#include <ferry/callback.h>
#include <ferry/group.h>

#include <future>

#include "job.hpp"

namespace ranks {
namespace {

DECLARE_JOB("Callback", .ranks = 2);
DECLARE_JOB("Callback.TheDeadlineNamesTheLateRank", .ranks = 2, .loses_ranks = true);
DECLARE_JOB("NewGroup", .ranks = 2);
DECLARE_JOB("NewGroup.TheDeadlineNamesTheLateRank", .ranks = 2, .loses_ranks = true);

using Verdict = std::promise<std::string>;

void keep_verdict(void* verdict, ferry_status status) {
  static_cast<Verdict*>(verdict)->set_value(ferry_status_name(status) + std::string(" ") +
                                            ferry_last_error());
}

TEST(Callback, TheDeadlineNamesTheLateRank) {
  const Job job;
  ferry_comm comm = job.duplicate();
  Verdict verdict;
  if (job.rank == 0) {
    ferry_request request = nullptr;
    expect_ok(ferry_comm_set_timeout(comm, 0.3));
    expect_ok(ferry_barrier(comm, &request));
    expect_ok(ferry_on_completion(&request, keep_verdict, &verdict));
    expect_text(verdict.get_future().get(), "^FERRY_ERR_TIMEOUT barrier.*rank 1");
  }
  expect_ok(ferry_barrier(job.world, nullptr));
}

TEST(Callback, FinalizeRunsThemAll) {
  Verdict of_collective, of_receive;
  int32_t value = 1, never = 0;
  {
    const Job job;
    ferry_request request = nullptr;
    expect_ok(ferry_irecv(job.world, &never, 1, FERRY_INT32, job.rank, 0, nullptr, &request));
    expect_ok(ferry_on_completion(&request, keep_verdict, &of_receive));
    if (job.rank == 1) usleep(50'000);
    expect_ok(ferry_all_reduce(job.world, &value, &value, 1, FERRY_INT32, FERRY_SUM, &request));
    expect_ok(ferry_on_completion(&request, keep_verdict, &of_collective));
  }
  expect_text(of_collective.get_future().get(), "^FERRY_OK");
  expect_text(of_receive.get_future().get(), "^FERRY_ERR_INVALID.*finalized");
  EXPECT_EQ(value, 2);
}

TEST(NewGroup, ListsThatDifferAreAMismatch) {
  const Job job;
  const std::array list = {job.rank, 1 - job.rank};
  ferry_comm child = nullptr;
  expect_error(ferry_comm_create_group(job.duplicate(), list.data(), 2, 0, &child),
               FERRY_ERR_MISMATCH, "rank [01] and rank [01] passed different lists");
}

TEST(NewGroup, TheDeadlineNamesTheLateRank) {
  const Job job;
  ferry_comm parent = job.duplicate();
  ferry_comm child = nullptr;
  const std::array list = {0, 1};
  expect_ok(ferry_comm_set_timeout(parent, 0.3));
  if (job.rank == 0)
    expect_error(ferry_comm_create_group(parent, list.data(), 2, 0, &child), FERRY_ERR_TIMEOUT,
                 "new group.*rank 1");
  expect_ok(ferry_barrier(job.world, nullptr));
}

}  // namespace
}  // namespace ranks
