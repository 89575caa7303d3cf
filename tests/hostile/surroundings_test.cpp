// Machines and containers that are short of something, or forbid something.
#include <ferry/inspect.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "session.hpp"

namespace ranks {
namespace {

// Rank 0's only calls are sends that are over at once, until rank 1 has its long message.
TEST(NoThread, RequestsAdvanceInCallsThatNeverWait) {
  const Setting thread("FERRY_PROGRESS_THREAD", "off");
  const Session session;
  const Signals signals(session.world);
  const Buffer message(session.rank == 0 ? pattern(300'000, 0) : blank(300'000));
  constexpr int notes = 200;  // fewer than a ring holds
  if (session.rank == 0) {
    ferry_request request = nullptr;
    expect_ok(
        ferry_isend(session.world, message.data(), message.size(), FERRY_BYTE, 1, 0, &request));
    EXPECT_TRUE(signals.await("matched"));
    for (int note = 0; note < notes; ++note) {
      expect_ok(ferry_send(session.world, nullptr, 0, FERRY_BYTE, 1, 1));
    }
    EXPECT_TRUE(signals.await("received"));
    expect_ok(ferry_wait(&request));
    return;
  }
  ferry_request request = nullptr;
  expect_ok(ferry_probe(session.world, FERRY_BYTE, 0, 0, nullptr));
  expect_ok(ferry_irecv(session.world, message.data(), message.size(), FERRY_BYTE, 0, 0, nullptr,
                        &request));
  signals.raise("matched");
  expect_ok(ferry_wait(&request));
  signals.raise("received");
  message.expect(pattern(300'000, 0));
  for (int note = 0; note < notes; ++note) {
    expect_ok(ferry_recv(session.world, nullptr, 0, FERRY_BYTE, 0, 1, nullptr));
  }
}

TEST(SmallSharedMemory, ServesALargeAllReduce) {
  const Session session;
  check_blocking(session.world, {.count = 32 * MiB / sizeof(int32_t)});
  session.exercise();
}

std::atomic<int> interruptions = 0;

// As under a profiler. Without SA_RESTART, a signal fails whatever system call it meets.
TEST(Signals, MayInterruptAnyCall) {
  struct sigaction counting {};
  struct sigaction before {};
  counting.sa_handler = [](int) { ++interruptions; };
  ASSERT_EQ(sigaction(SIGALRM, &counting, &before), 0);
  const itimerval often{{0, 300}, {0, 300}};
  ASSERT_EQ(setitimer(ITIMER_REAL, &often, nullptr), 0);
  for (int cycle = 0; cycle < 2; ++cycle) {
    const Session session;
    if (session.rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    session.exercise();
  }
  const itimerval never{};
  setitimer(ITIMER_REAL, &never, nullptr);
  sigaction(SIGALRM, &before, nullptr);
  EXPECT_GT(interruptions, 0);
}

// Each makes rank 1 refuse or be refused. cases.sh runs them without the right to trace any
// process.
class CopyDenied : public testing::Test {
 protected:
  void TearDown() override { prctl(PR_SET_DUMPABLE, 1); }

  // As a container's seccomp profile does; this cannot be undone.
  static void forbid(uint32_t system_call) {
    std::array<sock_filter, 4> rules = {{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog program{rules.size(), rules.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program),
              0);
  }

  // In both directions at once, and then in each alone, when the sender shares the copying.
  static void exchange(const Session& session) {
    session.pass_round(8 * MiB, 0);
    for (const int root : {0, 1}) {
      check_blocking(session.world, {.kind = Kind::scatter, .count = MiB / 4, .root = root});
    }
  }

  // Gives how many of its messages the kernel copied, over all ranks.
  static uint64_t copies_in_exchange(const Session& session) {
    const uint64_t before = messages_by("cma");
    exchange(session);
    uint64_t copies = messages_by("cma") - before;
    expect_ok(
        ferry_all_reduce(session.world, &copies, &copies, 1, FERRY_UINT64, FERRY_SUM, nullptr));
    return copies;
  }

  // Whether Ferry should have the kernel copy. Each rank tries to read the next one's memory, so
  // that a Ferry which wrongly gives up on copies fails a test and does not skip it.
  static bool copies_are_possible(const Session& session) {
    struct Place {
      pid_t process;
      void* address;
    };
    char byte = 0;
    const Place own{getpid(), &byte};
    std::vector<Place> places(static_cast<size_t>(session.size));
    expect_ok(
        ferry_all_gather(session.world, &own, places.data(), sizeof own, FERRY_BYTE, nullptr));
    const Place& next = places[static_cast<size_t>((session.rank + 1) % session.size)];
    char copy = 0;
    const iovec to{&copy, 1};
    const iovec from{next.address, 1};
    int32_t possible = 0;
    expect_ok(ferry_path_available(FERRY_PATH_SHM, &possible));
    if (process_vm_readv(next.process, &to, 1, &from, 1, 0) != 1) possible = 0;
    expect_ok(
        ferry_all_reduce(session.world, &possible, &possible, 1, FERRY_INT32, FERRY_MIN, nullptr));
    return possible != 0;
  }

  static constexpr const char* no_copies = "Ferry makes no kernel copies here that could be denied";
  const Setting always{"FERRY_SINGLE_COPY", "on"};
  const bool odd = launcher_rank() == 1;
};

TEST_F(CopyDenied, ByOneRankBeforeStartUp) {
  if (odd) prctl(PR_SET_DUMPABLE, 0);
  exchange(Session());
}

TEST_F(CopyDenied, ByEveryRankBeforeStartUp) {
  prctl(PR_SET_DUMPABLE, 0);
  EXPECT_EQ(copies_in_exchange(Session()), 0U) << "nothing was denied";
}

// These two skip only at their end, because the data must arrive through UCX as well.
TEST_F(CopyDenied, AfterCopiesHaveWorked) {
  const Session session;
  const bool possible = copies_are_possible(session);
  const uint64_t before = copies_in_exchange(session);
  if (odd) prctl(PR_SET_DUMPABLE, 0);
  session.barrier();
  const uint64_t after = copies_in_exchange(session);
  if (!possible) GTEST_SKIP() << no_copies;
  ASSERT_GT(before, 0U) << "no copy was made";
  EXPECT_LT(after, before) << "nothing was denied";
}

TEST_F(CopyDenied, ForWritingAndThenForReadingByAFilter) {
  const Session session;
  const bool possible = copies_are_possible(session);
  const uint64_t before = copies_in_exchange(session);
  if (odd) forbid(SYS_process_vm_writev);
  exchange(session);
  if (odd) forbid(SYS_process_vm_readv);
  const uint64_t after = copies_in_exchange(session);
  if (!possible) GTEST_SKIP() << no_copies;
  ASSERT_GT(before, 0U) << "no copy was made";
  EXPECT_LT(after, before) << "nothing was denied";
}

}  // namespace
}  // namespace ranks
