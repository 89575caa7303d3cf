// More ranks than cores. What a waiting rank does is observed, and never how long anything takes.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "session.hpp"

namespace {

std::atomic<int32_t> yields_made = 0;
std::atomic<bool> has_stranger = false;

}  // namespace

// In place of the C library's. A stranger is a program that gets the core at every fourth yield.
extern "C" [[gnu::visibility("default")]] int sched_yield() noexcept {
  if (++yields_made % 4 == 0 && has_stranger) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  return static_cast<int>(syscall(SYS_sched_yield));
}

namespace ranks {
namespace {

class Crowd : public testing::Test {
 protected:
  void SetUp() override {
    cpu_set_t cores;
    ASSERT_EQ(sched_getaffinity(0, sizeof cores, &cores), 0);
    for (size_t core = CPU_SETSIZE; CPU_COUNT(&cores) > 2;) CPU_CLR(--core, &cores);
    ASSERT_EQ(sched_setaffinity(0, sizeof cores, &cores), 0);
  }
  void TearDown() override { has_stranger = false; }

  // Whether any rank yielded in a hundred short calls.
  static bool anyone_yields(const Session& session) {
    const int32_t before = yields_made;
    for (int32_t step = 0; step < 100; ++step) {
      EXPECT_EQ(highest(session, step + session.rank), step + session.size - 1);
    }
    return highest(session, yields_made - before) > 0;
  }

  static int32_t highest(const Session& session, int32_t value) {
    expect_ok(ferry_all_reduce(session.world, &value, &value, 1, FERRY_INT32, FERRY_MAX, nullptr));
    return value;
  }
};

// Each loop ends only when the ranks have changed their ways; the case's limit ends a failure.
TEST_F(Crowd, StopsYieldingToAStrangerAndStartsAgain) {
  const Session session;
  ASSERT_GT(session.size, 2);
  has_stranger = true;
  while (anyone_yields(session)) continue;
  session.exercise();
  has_stranger = false;
  while (!anyone_yields(session)) continue;
}

TEST_F(Crowd, SleepsUntilALateRankComes) {
  const Session session;
  const int32_t own_pid = getpid();
  std::vector<int32_t> pids(static_cast<size_t>(session.size));
  expect_ok(ferry_all_gather(session.world, &own_pid, pids.data(), 1, FERRY_INT32, nullptr));
  const Signals signals(session.world);
  signals.raise(std::to_string(own_pid));
  if (session.rank == 1) {
    std::erase(pids, own_pid);
    for (const int32_t pid : pids) {
      const std::string name = std::to_string(pid);
      ASSERT_TRUE(signals.await(name));
      while (read_file("/proc/" + name + "/stat").find(") S ") == std::string::npos) sched_yield();
    }
  }
  EXPECT_EQ(highest(session, session.rank), session.size - 1);
}

}  // namespace
}  // namespace ranks
