// A rank's child must neither harm it nor stand in for it.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>

#include "session.hpp"

namespace ranks {
namespace {

// Runs `child` in a fork while large transfers are under way; it must exit with 0.
template <typename Child>
void fork_amid_traffic(const Session& session, Child child) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    Collective under_way(session.world, {.kind = Kind::all_to_all, .count = 300'000, .seed = seed});
    ferry_request request = nullptr;
    expect_ok(under_way.post(&request));
    std::fflush(nullptr);
    const pid_t pid = fork();
    if (pid == 0) {
      alarm(30);
      std::exit(child(request));  // runs the destructors of every library
    }
    int status = -1;
    EXPECT_EQ(waitpid(pid, &status, 0), pid);
    EXPECT_EQ(status, 0);
    under_way.verify(ferry_wait(&request));
  }
  session.exercise();
}

TEST(Fork, TheChildExits) {
  const Session session;
  fork_amid_traffic(session, [](ferry_request) { return 0; });
}

TEST(Fork, TheChildRunsAProgramThatInheritsNoSharedMemory) {
  const Session session;
  fork_amid_traffic(session, [](ferry_request) {
    return execlp("sh", "sh", "-c", "! ls -l /proc/self/fd | grep -E 'memfd:ferry|pidfd'", nullptr);
  });
}

TEST(Fork, TheChildIsRefusedByEveryKindOfCall) {
  const Session session;
  fork_amid_traffic(session, [&](ferry_request request) {
    const auto refused = [](ferry_status status) {
      return status == FERRY_ERR_INVALID && matches(ferry_last_error(), "fork");
    };
    ferry_comm other = nullptr;
    const bool all = refused(ferry_barrier(session.world, nullptr)) &&
                     refused(ferry_send(session.world, nullptr, 0, FERRY_BYTE, 0, 0)) &&
                     refused(ferry_wait(&request)) &&
                     refused(ferry_comm_dup(session.world, &other)) &&
                     refused(ferry_comm_destroy(session.world)) && refused(ferry_finalize()) &&
                     refused(ferry_init(&other));
    return all ? 0 : 1;
  });
}

// The child holds its parent's sockets open for longer than the deadline, unless it is told to go.
TEST(Death, IsNotHiddenByALivingChild) {
  const Setting deadline("FERRY_TIMEOUT", "40");
  const Session session;
  session.exercise();
  const int victim = session.size - 1;
  auto token = static_cast<uint64_t>(std::random_device()());
  expect_ok(ferry_broadcast(session.world, &token, 1, FERRY_UINT64, victim, nullptr));
  const std::string keep_alive = testing::TempDir() + "hostile-test-" + std::to_string(token);
  if (session.rank == victim) {
    ASSERT_TRUE(std::ofstream(keep_alive));
    if (fork() == 0) {
      alarm(50);
      while (access(keep_alive.c_str(), F_OK) == 0) usleep(10'000);
      _exit(0);
    }
    give_verdict(!HasFailure());
  }
  ferry_status status =
      ferry_gather(session.world, nullptr, nullptr, 0, FERRY_BYTE, victim, nullptr);
  if (session.rank == victim) std::raise(SIGKILL);
  if (status == FERRY_OK) status = ferry_barrier(session.world, nullptr);
  expect_error(status, FERRY_ERR_PEER_LOST, "rank " + std::to_string(victim) + "\\b");
  unlink(keep_alive.c_str());
}

// tests/hostile/confined looks at what is left.
TEST(Death, OfEveryRankInMidTransfer) {
  const Session session;
  session.exercise();
  Collective under_way(session.world, {.count = MiB});
  ferry_request request = nullptr;
  expect_ok(under_way.post(&request));
  meet_outside();
  give_verdict(!HasFailure());
  std::raise(SIGKILL);
}

}  // namespace
}  // namespace ranks
