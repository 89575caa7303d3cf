// Links that are cut without a word, between the hosts of tests/rigs/hosts 1,1,2.
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "../lifecycle/job.hpp"

namespace ranks {
namespace {

using namespace std::chrono_literals;

DECLARE_JOB("Hosts", .ranks = 4, .transports = "auto");

// Rank 1 is alone on its host. MPI outlives Ferry here, so that the job can end in order.
class Hosts : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    setenv("FERRY_SILENCE_LIMIT", "3s", 0);
    MPI_Init(nullptr, nullptr);
  }
  static void TearDownTestSuite() { MPI_Finalize(); }

  void SetUp() override {
    ASSERT_NE(std::getenv("RIG_IS_ISOLATED"), nullptr) << "only for tests/rigs/hosts";
    job.emplace();
    signals.emplace(job->world);
    cut_off = job->rank == 1;
  }

  void TearDown() override {
    if (!job) return;
    signals->raise(std::to_string(job->rank));
    if (cut_off) {
      EXPECT_TRUE(signals->await("0") && signals->await("2") && signals->await("3"));
      run("\"$RIG_LINK\" mend");
    }
    MPI_Barrier(MPI_COMM_WORLD);
    signals.reset();
    // An old UCX cannot give back the buffers of a transfer that the cut has stopped.
    job->may_keep_buffers = true;
    job.reset();
  }

  static void run(const char* commands) {
    EXPECT_EQ(std::system(commands), 0);  // NOLINT(cert-env33-c)
  }

  // Once every rank has left its earlier calls.
  void cut_the_link() const {
    if (cut_off) {
      for (int other = 0; other < 3; ++other)
        MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      run("\"$RIG_LINK\" cut");
    } else {
      MPI_Send(nullptr, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    }
  }

  void stop_until(const std::string& signal) const {
    const pid_t self = getpid();
    const pid_t waker = fork();
    if (waker == 0) {
      const bool raised = signals->await(signal);
      kill(self, SIGCONT);
      _exit(raised ? 0 : 1);
    }
    std::raise(SIGSTOP);
    waitpid(waker, nullptr, 0);
  }

  std::optional<Job> job;
  std::optional<Signals> signals;
  bool cut_off = false;
};

TEST_F(Hosts, ACutLinkIsALostRankAndTheOthersGoOn) {
  cut_the_link();
  // Never freed, since the transfer may resume when the link is mended.
  static auto& collective = *new Collective(job->world, {.count = 300'000});
  expect_error(collective.post(nullptr), FERRY_ERR_PEER_LOST,
               cut_off ? "rank [023] " : "rank 1 of");
  ferry_comm survivors = nullptr;
  const ferry_status status = ferry_comm_shrink(job->world, &survivors);
  if (cut_off) return expect_error(status, FERRY_ERR_TIMEOUT, "only 1 of the 4 ranks");
  expect_ok(status);
  EXPECT_EQ(ferry_size(survivors), 3);
  check_blocking(survivors, {.count = 300'000});
}

TEST_F(Hosts, AReceiveFromAnySourceHearsOfIt) {
  cut_the_link();
  char byte = 0;
  expect_error(ferry_recv(job->world, &byte, 1, FERRY_BYTE, FERRY_ANY_SOURCE, 0, nullptr),
               FERRY_ERR_PEER_LOST, cut_off ? "rank [023] " : "rank 1 of");
}

// Only rank 0 waits for rank 1, so only it knows of the loss. Rank 1 is back by the time they
// shrink, and a child with both would be born failed.
TEST_F(Hosts, ARankThatIsBackIsStillLeftOut) {
  ferry_comm comm = nullptr;
  expect_ok(ferry_comm_split(job->world, 0, (job->rank + 1) % 4, &comm));
  expect_ok(ferry_barrier(comm, nullptr));
  if (cut_off) stop_until("noticed");
  char byte = 0;
  expect_error(ferry_recv(comm, &byte, 1, FERRY_BYTE, job->rank == 0 ? 2 : 1, 0, nullptr),
               FERRY_ERR_PEER_LOST);
  if (job->rank == 0) signals->raise("noticed");
  ferry_comm survivors = nullptr;
  // Of the two that have lost each other, either may be the one.
  const ferry_status status = ferry_comm_shrink(comm, &survivors);
  if (status == FERRY_ERR_TIMEOUT && job->rank <= 1) return;
  expect_ok(status);
  EXPECT_EQ(ferry_size(survivors), 3);
  check_blocking(survivors, {});
}

// Not even a receive that is posted for it counts as waiting.
TEST_F(Hosts, AStoppedRankThatNobodyWaitsForGoesOn) {
  char byte = 0;
  ferry_request request = nullptr;
  check_blocking(job->world, {.kind = Kind::all_to_all});
  if (job->rank == 0)
    expect_ok(ferry_irecv(job->world, &byte, 1, FERRY_BYTE, 1, 0, nullptr, &request));
  if (cut_off) {
    stop_until("computed");
    expect_ok(ferry_send(job->world, &byte, 1, FERRY_BYTE, 0, 0));
  } else {
    std::this_thread::sleep_for(5s);
    if (job->rank == 0) signals->raise("computed");
  }
  expect_ok(ferry_wait(&request));
  check_blocking(job->world, {});
}

TEST_F(Hosts, ARankThatComputesIsNotSilent) {
  if (cut_off) std::this_thread::sleep_for(4500ms);
  check_blocking(job->world, {});
}

}  // namespace
}  // namespace ranks
