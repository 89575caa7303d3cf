// Ranks that leave early, come late or are suspended. Where a test sets no deadline it is half an
// hour away, so only noticing the departure can end the wait.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "job.hpp"

namespace ranks {
namespace {

using namespace std::chrono_literals;

DECLARE_JOB("Leaving", .ranks = 3);

TEST(Leaving, FinalizeWaitsForARankThatIsSavingAndNamesIt) {
  setenv("FERRY_TIMEOUT", launcher_rank() == 0 ? "1" : "60", 1);  // the first to tire warns
  ferry_comm world = nullptr;
  ASSERT_TRUE(expect_ok(ferry_init(&world)));
  const int rank = ferry_rank(world);
  if (rank == 2) std::this_thread::sleep_for(6s);
  testing::internal::CaptureStderr();
  expect_ok(ferry_finalize());
  const std::string warnings = testing::internal::GetCapturedStderr();
  if (rank == 0)
    expect_text(warnings, "goes on waiting: rank 2 has not arrived; rank 2 is outside");
}

DECLARE_JOB("Leaving.ARankThatSkipsTheLastCollectiveIsNamed", .ranks = 4,
            .transports = "auto,ucx,mpi");
TEST(Leaving, ARankThatSkipsTheLastCollectiveIsNamed) {
  const Job job;
  if (job.rank == 2) return;
  Collective collective(job.world, {});
  expect_error(collective.post(nullptr), FERRY_ERR_PEER_LOST,
               "^all_reduce #1 on \"world\": rank 2 has called ferry_finalize");
}

TEST(Leaving, ARankThatDestroysTheCommunicatorIsNamedAndSparesTheRest) {
  const Job job;
  ferry_comm comm = job.duplicate();
  if (job.rank == 1) {
    expect_ok(ferry_comm_destroy(comm));
  } else {
    expect_error(ferry_barrier(comm, nullptr), FERRY_ERR_PEER_LOST,
                 "barrier #1 .*rank 1 has destroyed");
  }
  check_blocking(job.world, {});
}

DECLARE_JOB("Leaving.EveryKindOfWaitNamesIt", .ranks = 2, .transports = "auto,ucx,mpi");
TEST(Leaving, EveryKindOfWaitNamesIt) {
  const Job job;
  std::array<ferry_comm, 6> comms{};
  for (ferry_comm& comm : comms) comm = job.duplicate();
  if (job.rank == 1) return;
  const Buffer buffer(blank(MiB));
  std::array<ferry_request, 2> requests{};
  size_t index = 0;
  const auto expect_named = [](ferry_status status, const std::string& call, Where where = {}) {
    expect_error(status, FERRY_ERR_PEER_LOST, "^" + call + " .*rank.* has called ferry_finalize",
                 where);
  };
  expect_named(ferry_recv(comms[0], buffer.data(), 1, FERRY_BYTE, 1, 5, nullptr),
               "recv with tag 5");
  expect_named(ferry_send(comms[1], buffer.data(), MiB, FERRY_BYTE, 1, 0), "send");
  expect_named(ferry_probe(comms[2], FERRY_BYTE, 1, 0, nullptr), "probe");
  expect_named(ferry_recv(comms[3], buffer.data(), 1, FERRY_BYTE, FERRY_ANY_SOURCE, 0, nullptr),
               "recv");
  expect_named(ferry_broadcast(comms[4], buffer.data(), MiB, FERRY_BYTE, 0, nullptr), "broadcast");
  for (size_t i = 0; i < 2; ++i) {
    expect_ok(ferry_irecv(comms[5], buffer.data(i), 1, FERRY_BYTE, 1, 0, nullptr, &requests[i]));
  }
  expect_named(ferry_wait_any(requests.data(), 2, &index), "recv");
}

TEST(Leaving, AWaitThatCanStillEndGoesOn) {
  const Job job;
  char byte = 0;
  if (job.rank == 1) return;
  if (job.rank == 2) {
    for (int message = 0; message < 2; ++message) {
      std::this_thread::sleep_for(1800ms);
      expect_ok(ferry_send(job.world, &byte, 1, FERRY_BYTE, 0, 0));
    }
    return;
  }
  std::array<ferry_request, 2> requests{};
  char never = 0;
  size_t index = 0;
  int cancelled = 0;
  expect_ok(ferry_irecv(job.world, &never, 1, FERRY_BYTE, 1, 0, nullptr, requests.data()));
  expect_ok(ferry_irecv(job.world, &byte, 1, FERRY_BYTE, 2, 0, nullptr, &requests[1]));
  expect_ok(ferry_wait_any(requests.data(), 2, &index));
  EXPECT_EQ(index, 1);
  expect_ok(ferry_recv(job.world, &byte, 1, FERRY_BYTE, FERRY_ANY_SOURCE, 0, nullptr));
  expect_ok(ferry_cancel(requests.data(), &cancelled));
  EXPECT_EQ(cancelled, 1);
}

TEST(Leaving, AShrinkDoesNotWaitForIt) {
  const Job job;
  if (job.rank == 0) return;
  ferry_comm child = nullptr;
  ASSERT_TRUE(expect_ok(ferry_comm_shrink(job.world, &child)));
  EXPECT_EQ(ferry_size(child), 2);
}

DECLARE_JOB("Suspended", .ranks = 2, .transports = "auto");

// Rank 0 is already waiting when both stop.
TEST(Suspended, TimeDoesNotCountTowardsADeadline) {
  const Job job;
  expect_ok(ferry_comm_set_timeout(job.world, 4));
  expect_ok(ferry_barrier(job.world, nullptr));
  const pid_t self = getpid();
  const pid_t scheduler = fork();
  if (scheduler == 0) {
    std::this_thread::sleep_for(200ms);
    kill(self, SIGSTOP);
    std::this_thread::sleep_for(6s);
    _exit(kill(self, SIGCONT));
  }
  if (job.rank == 1) {
    waitpid(scheduler, nullptr, 0);
    std::this_thread::sleep_for(1500ms);
  }
  expect_ok(ferry_barrier(job.world, nullptr));
  if (job.rank == 0) waitpid(scheduler, nullptr, 0);
}

DECLARE_JOB("TimeoutQuorum", .ranks = 4, .loses_ranks = true);

// The absent may be alive, and may yet shrink without these.
TEST(TimeoutQuorum, HalfOfTheRanksNeedTheLowest) {
  const Job job;
  const Signals signals(job.world);
  for (const int lowest_present : {2, 0}) {
    ferry_comm comm = job.duplicate();
    ferry_comm child = nullptr;
    const std::string over = "over " + std::to_string(lowest_present);
    expect_ok(ferry_comm_set_timeout(comm, 1));
    if (job.rank / 2 != lowest_present / 2) {
      EXPECT_TRUE(signals.await(over));
      continue;
    }
    const ferry_status status = ferry_comm_shrink(comm, &child);
    if (lowest_present == 0) {
      expect_ok(status);
      EXPECT_EQ(ferry_size(child), 2);
    } else {
      expect_error(status, FERRY_ERR_TIMEOUT, "only 2 of the 4 ranks");
    }
    if (job.rank == lowest_present) signals.raise(over);
  }
}

}  // namespace
}  // namespace ranks
