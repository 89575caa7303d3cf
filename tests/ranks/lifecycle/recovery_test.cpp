// Who is blamed for a timeout, and going on after a failure.
#include <ferry/debug.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "job.hpp"

namespace ranks {
namespace {

ferry_comm named_copy(const Job& job, const char* name, double timeout_seconds) {
  ferry_comm copy = job.duplicate();
  expect_ok(ferry_comm_set_name(copy, name));
  expect_ok(ferry_comm_set_timeout(copy, timeout_seconds));
  return copy;
}

ferry_status receive_from(ferry_comm comm, int peer, int tag = 0) {
  char byte = 0;
  return ferry_recv(comm, &byte, 1, FERRY_BYTE, peer, tag, nullptr);
}

void await_stop(int pid) {
  const std::string status = "/proc/" + std::to_string(pid) + "/status";
  while (!matches(read_file(status), "State:.T")) usleep(1000);
}

// Of another thread.
void await_a_receive(ferry_comm comm) {
  std::array<char, 512> calls{};
  while (!matches(calls.data(), "recv .*unfinished")) {
    expect_ok(ferry_recent_calls(comm, calls.data(), calls.size(), nullptr));
  }
}

std::vector<int> world_ranks_of(const Job& job, ferry_comm comm) {
  std::vector<int> ranks;
  for (int rank = 0; rank < ferry_size(comm); ++rank) {
    expect_ok(ferry_comm_translate_rank(comm, rank, job.world, &ranks.emplace_back()));
  }
  return ranks;
}

ferry_comm shrink_to(const Job& job, ferry_comm parent, const std::vector<int>& survivors) {
  ferry_comm child = nullptr;
  if (!expect_ok(ferry_comm_shrink(parent, &child))) return nullptr;
  EXPECT_EQ(world_ranks_of(job, child), survivors);
  expect_ok(ferry_comm_set_timeout(child, 60));
  check_blocking(child, {.count = 100'000});
  check_blocking(child, {.kind = Kind::all_to_all});
  return child;
}

DECLARE_JOB("TimeoutBlame", .ranks = 4, .loses_ranks = true);

// Only rank 0 has a short deadline, so that the others are sure to be in place when it passes.
class TimeoutBlame : public testing::Test {
 protected:
  ferry_comm stage(const char* name) const { return named_copy(job, name, job.rank == 0 ? 1 : 60); }

  const Job job;
  const Signals signals{job.world};
};

TEST_F(TimeoutBlame, SaysWhatTheAbsentAreDoing) {
  ferry_comm solver = stage("solver");
  ferry_comm halo = named_copy(job, "halo", 60);
  expect_ok(ferry_barrier(job.world, nullptr));
  if (job.rank == 1) expect_ok(receive_from(halo, 2, 5));
  if (job.rank == 2) {
    EXPECT_TRUE(signals.await("given up"));
    expect_ok(ferry_send(halo, "", 1, FERRY_BYTE, 1, 5));
  }
  const bool arrives = job.rank == 0 || job.rank == 3;
  expect_error(arrives ? ferry_barrier(solver, nullptr) : receive_from(solver, 0),
               FERRY_ERR_TIMEOUT,
               "^barrier #1 on \"solver\" timed out after 1 s: rank 1, rank 2 have not arrived; "
               "rank 2 is outside Ferry, after barrier #[0-9]+ on \"world\"; "
               "rank 1 is waiting in recv with tag 5 on \"halo\" for rank 2$");
  if (job.rank == 0) signals.raise("given up");
}

TEST_F(TimeoutBlame, FollowsAChainOfReceivesAndSeesACircle) {
  ferry_comm chain = stage("chain");
  if (job.rank == 3) {
    EXPECT_TRUE(signals.await("given up"));
  }
  expect_error(receive_from(chain, (job.rank + 1) % 4), FERRY_ERR_TIMEOUT,
               "s: rank 3 holds up rank 1, and so rank 0; rank 3 is outside Ferry");
  if (job.rank == 0) signals.raise("given up");

  ferry_comm circle = stage("circle");
  expect_error(receive_from(circle, (job.rank + 1) % 4, 9), FERRY_ERR_TIMEOUT,
               "circle of ranks.*rank 3 is waiting in recv with tag 9 on \"circle\" for rank 0");
}

TEST_F(TimeoutBlame, AMonitoredBarrierHasItsOwnDeadline) {
  ferry_comm comm = named_copy(job, "watched", -1);
  expect_ok(ferry_monitored_barrier(comm, 60));
  expect_ok(ferry_monitored_barrier(comm, 0));
  expect_invalid(ferry_comm_set_timeout(comm, 0), "seconds");
  expect_error(job.rank % 2 == 0 ? ferry_monitored_barrier(comm, 1) : receive_from(comm, 0),
               FERRY_ERR_TIMEOUT,
               "barrier #3 on \"watched\" .* 1 s: rank 1, rank 3 have not arrived");
}

// Were each request given the whole deadline, this would outlast the test's limit.
TEST_F(TimeoutBlame, WaitAllHasOneDeadline) {
  std::vector<ferry_request> requests(100);
  for (ferry_request& request : requests) {
    ferry_comm comm = stage("one of many");
    if (job.rank == 0) expect_ok(ferry_barrier(comm, &request));
  }
  const ferry_status status = ferry_wait_all(requests.data(), requests.size());
  if (job.rank == 0) expect_error(status, FERRY_ERR_TIMEOUT, "rank 1, rank 2, rank 3 have not");
  job.rank == 0 ? signals.raise("given up") : (void)signals.await("given up");
}

DECLARE_JOB("TimeoutBlame.AStoppedRankIsLeftOutAndLearnsOfIt", .ranks = 4, .transports = "auto",
            .loses_ranks = true);
TEST_F(TimeoutBlame, AStoppedRankIsLeftOutAndLearnsOfIt) {
  ferry_comm comm = named_copy(job, "steps", 2);
  int32_t pid = getpid();
  expect_ok(ferry_broadcast(comm, &pid, 1, FERRY_INT32, 0, nullptr));
  if (job.rank == 0) {
    EXPECT_TRUE(signals.await("1") && signals.await("2") && signals.await("3"));
    std::raise(SIGSTOP);
    // The news comes in order: first the failure, then the list.
    EXPECT_TRUE(signals.await("gone on"));
    expect_ok(receive_from(job.world, 1));
    ferry_comm child = nullptr;
    expect_error(ferry_comm_shrink(comm, &child), FERRY_ERR_TIMEOUT, "gone on without it");
    return;
  }
  signals.raise(std::to_string(job.rank));
  await_stop(pid);
  expect_error(ferry_barrier(comm, nullptr), FERRY_ERR_TIMEOUT,
               "rank 0 has not arrived; rank 0 is stopped by a signal or a debugger, and was last "
               "seen in (broadcast #1 on \"steps\"|[a-z_]+ #[0-9]+ on \"world\")");
  shrink_to(job, comm, {1, 2, 3});
  if (job.rank != 1) return;
  kill(pid, SIGCONT);
  expect_ok(ferry_send(job.world, "", 1, FERRY_BYTE, 0, 0));
  signals.raise("gone on");
}

// The deadline is long enough for old questions to pile up in front of the news.
TEST_F(TimeoutBlame, ALeaderThatWasStoppedInAShrinkDoesNotGoOnAlone) {
  ferry_comm comm = named_copy(job, "steps", 2.5);
  int32_t pid = getpid();
  expect_ok(ferry_broadcast(job.world, &pid, 1, FERRY_INT32, 0, nullptr));
  if (job.rank == 0) {
    const std::jthread stopper([] {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      kill(getpid(), SIGSTOP);
    });
    ferry_comm child = nullptr;
    expect_ok(ferry_comm_set_timeout(comm, 3));
    expect_error(ferry_comm_shrink(comm, &child), FERRY_ERR_TIMEOUT, "gone on without it");
    return;
  }
  await_stop(pid);
  shrink_to(job, comm, {1, 2, 3});
  if (job.rank == 1) kill(pid, SIGCONT);
}

TEST_F(TimeoutBlame, SparesRanksThatHaveDoneTheirPartAndLeft) {
  ferry_comm comm = stage("gathering");
  Collective gather(comm, {.kind = Kind::gather, .count = 1});
  if (job.rank == 0) {
    EXPECT_TRUE(signals.await("1") && signals.await("3"));
    expect_error(gather.post(nullptr), FERRY_ERR_TIMEOUT, "s: rank 2 has not arrived");
    signals.raise("given up");
  } else if (job.rank == 2) {
    EXPECT_TRUE(signals.await("given up"));
  } else {
    expect_ok(gather.post(nullptr));
    expect_ok(ferry_comm_destroy(comm));
    signals.raise(std::to_string(job.rank));
  }
}

DECLARE_JOB("Abort", .ranks = 3, .transports = "auto,ucx,mpi");

DECLARE_JOB("Abort.FinalizeWaitsForTheThreadsThatItReleased", .ranks = 1,
            .transports = "auto,ucx,mpi");
TEST(Abort, FinalizeWaitsForTheThreadsThatItReleased) {
  std::thread waiter;
  {
    const Job job;
    waiter = std::thread(
        [world = job.world] { expect_error(receive_from(world, 0), FERRY_ERR_PEER_LOST); });
    await_a_receive(job.world);
    expect_ok(ferry_comm_abort(job.world, nullptr));
  }
  waiter.join();
}

TEST(Abort, EndsEveryMembersCallAndSparesTheRest) {
  const Job job;
  ferry_comm comm = named_copy(job, "doomed", 60);
  EXPECT_STREQ(ferry_comm_name(comm), "doomed");
  expect_ok(ferry_comm_status(comm));
  expect_ok(ferry_barrier(job.world, nullptr));
  const std::string text = "^rank 2 of \"doomed\" has aborted it: the input is bad$";
  if (job.rank == 2) expect_ok(ferry_comm_abort(comm, "the input is bad"));
  Collective collective(comm, {.count = MiB});
  expect_error(collective.post(nullptr), FERRY_ERR_PEER_LOST, text);
  expect_error(ferry_comm_status(comm), FERRY_ERR_PEER_LOST, text);
  expect_ok(ferry_comm_abort(comm, "again"));
  ferry_comm child = shrink_to(job, comm, {0, 1, 2});
  EXPECT_STREQ(ferry_comm_name(child), "doomed/shrink1");
  shrink_to(job, comm, {0, 1, 2});
  expect_failed_for_good(comm, FERRY_ERR_PEER_LOST, text);
  check_blocking(job.world, {});
}

DECLARE_JOB("Abort.FromAWatchdogThread", .ranks = 2, .transports = "auto,ucx,mpi");
TEST(Abort, FromAWatchdogThread) {
  const Job job;
  ferry_comm comm = job.duplicate();
  std::thread watchdog([&] {
    if (job.rank != 0) return;
    await_a_receive(comm);
    expect_invalid(ferry_comm_destroy(comm), "another thread");
    expect_ok(ferry_comm_abort(comm, nullptr));
    expect_ok(ferry_comm_destroy(comm));
  });
  expect_error(receive_from(comm, 1 - job.rank), FERRY_ERR_PEER_LOST, "rank 0 .* has aborted it$");
  watchdog.join();
}

// A member that has destroyed the parent is not waited for.
TEST(Abort, AShrinkLeavesOutThoseWhoWithdraw) {
  const Job job;
  ferry_comm comm = named_copy(job, "pool", -1);
  if (job.rank == 0) return (void)expect_ok(ferry_comm_destroy(comm));
  shrink_to(job, comm, {1, 2});
}

void die() {
  give_verdict(!testing::Test::HasFailure());
  std::raise(SIGKILL);
}

// Every rank has left the job's calls before one dies.
void lose_rank(const Job& job, ferry_comm comm, int victim) {
  Bytes ready(4);
  const uint8_t mine = 1;
  int root = 0;
  expect_ok(ferry_comm_translate_rank(job.world, victim, comm, &root));
  (void)ferry_gather(comm, &mine, ready.data(), 1, FERRY_BYTE, root, nullptr);
  if (job.rank == victim) die();
  expect_error(ferry_barrier(comm, nullptr), FERRY_ERR_PEER_LOST);
}

TEST(Lost, SurvivorsShrinkTwice) {
  const Job job;
  lose_rank(job, job.world, 0);
  ferry_comm three = shrink_to(job, job.world, {1, 2, 3});
  lose_rank(job, three, 2);
  ferry_comm two = shrink_to(job, three, {1, 3});
  expect_ok(ferry_comm_destroy(three));
  ferry_comm reversed = nullptr;
  expect_ok(ferry_comm_split(two, 0, -job.rank, &reversed));
  check_blocking(reversed, {.kind = Kind::scan});
}

DECLARE_JOB("Lost.TheLastRankShrinks", .ranks = 2, .loses_ranks = true);
TEST(Lost, TheLastRankShrinks) {
  const Job job;
  lose_rank(job, job.world, 0);
  shrink_to(job, job.world, {1});
}

// Rank 3 holds the first leader back until that has died, with the others' answers in hand.
TEST(Lost, TheLeaderOfAShrinkDies) {
  const Job job;
  ferry_comm watch = job.duplicate();
  if (job.rank != 0) expect_ok(ferry_send(watch, "", 1, FERRY_BYTE, 0, 0));
  if (job.rank == 3) expect_error(receive_from(watch, 0), FERRY_ERR_PEER_LOST, "rank 0");
  if (job.rank == 0) {
    for (const int other : {1, 2, 3}) expect_ok(receive_from(watch, other));
    std::thread([] {
      std::this_thread::sleep_for(std::chrono::milliseconds(400));
      die();
    }).detach();
  }
  shrink_to(job, job.world, {1, 2, 3});
}

}  // namespace
}  // namespace ranks
