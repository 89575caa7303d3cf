// Stopping all ranks at one step.
#include <ferry/preempt.h>

#include <cmath>
#include <csignal>
#include <random>
#include <thread>

#include "forks.hpp"
#include "training/preempt_gate.hpp"

namespace start_test {
namespace {

bool reached(int64_t step) {
  int answer = -1;
  if (ferry_reached_sync_point(step, &answer) != FERRY_OK) {
    throw std::runtime_error(ferry_last_error());
  }
  return answer != 0;
}

int64_t step_until_reached(int64_t step, int64_t stride = 1) {
  while (!reached(step)) step += stride;
  return step;
}

void expect_same_everywhere(ferry_comm world, int64_t step) {
  std::array<int64_t, 2> bounds{step, -step};
  expect_ok(
      ferry_all_reduce(world, bounds.data(), bounds.data(), 2, FERRY_INT64, FERRY_MAX, nullptr));
  EXPECT_EQ(bounds[0], -bounds[1]);
}

void start_alone() {
  ferry_comm world = nullptr;
  ASSERT_TRUE(expect_ok(ferry_init(&world)));
}

TEST(Preempt, NoStepSlipsThroughAClosingGate) {
  for (int round = 0; round < 100; ++round) {
    ferry::StepGate gate;
    gate.open();
    int64_t refused = 0;
    std::thread stepper([&] {
      while (gate.lets_through(refused)) ++refused;
    });
    while (gate.last_step() == ferry::StepGate::no_step) std::this_thread::yield();
    const int64_t published = gate.close();
    stepper.join();
    ASSERT_GE(published, refused - 1);
  }
}

TEST(Preempt, OthersMayBeInsideACollective) {
  const Port port;
  const Counter waiting;
  auto forks = start_ranks(4, [&](int rank) {
    ferry_comm world = start_at(port.url(), rank, 4);
    expect_ok(ferry_preempt_enable(FERRY_DEFAULT_SIGNAL));
    EXPECT_FALSE(reached(10));
    ++*waiting;
    // Rank 2 comes to the barrier only once the ranks have agreed.
    const int64_t step = rank == 2 ? step_until_reached(11) : 0;
    expect_ok(ferry_barrier(world, nullptr));
    expect_same_everywhere(world, rank == 2 ? step : step_until_reached(11));
    expect_ok(ferry_finalize());
  });
  waiting.await(4);
  std::next(forks.begin())->signal(SIGTERM);
}

TEST(Preempt, RanksThatRunFreeAtTheirOwnPaceStopAtOneStepOnce) {
  const Port port;
  run_ranks(3, [&](int rank) {
    std::mt19937 shared(7);
    for (int job = 0; job < 5; ++job) {
      ferry_comm world = start_at(port.url(), rank, 3);
      expect_ok(ferry_preempt_enable(FERRY_NO_SIGNAL));
      const int64_t stride = 1 + job % 3;
      const bool gives_notice = int(shared() % 3) == rank || job == 4;
      const auto before_notice = int64_t(shared() % 100'000);
      int64_t step = -50 * stride;
      for (int64_t taken = 0; !reached(step); step += stride) {
        if (gives_notice && taken++ == before_notice) expect_ok(ferry_preempt_notify(0));
        if (rank == job && step == 0) usleep(20'000);
      }
      expect_same_everywhere(world, step);
      EXPECT_TRUE(reached(step));
      expect_ok(ferry_preempt_notify(0));
      EXPECT_FALSE(reached(step + stride));
      expect_ok(ferry_finalize());
    }
  });
}

TEST(Preempt, NobodyLeavesBeforeASlowRankHasSavedWhateverTheDeadline) {
  const Port port;
  const Counter saved;
  const Counter stop_step;
  auto forks = start_ranks(3, [&](int rank) {
    set_variables({{"FERRY_TIMEOUT", "100ms"}});
    const ferry_options options = arriving_within(60);
    ferry_comm world = nullptr;
    ASSERT_TRUE(expect_ok(ferry_init_url(port.url().c_str(), rank, 3, &options, &world)));
    expect_ok(ferry_preempt_enable(SIGUSR2));
    if (rank == 2) (void)raise(SIGUSR2);
    const int64_t step = step_until_reached(1);
    const int64_t others = (*stop_step).exchange(step);
    EXPECT_TRUE(others == 0 || others == step);
    if (rank == 2) return;  // without ferry_finalize
    if (rank == 0) usleep(700'000);
    if (rank == 0) ++*saved;
    expect_ok(ferry_finalize());
    EXPECT_EQ(*saved, 1);
  });
  forks.pop_back();
  EXPECT_EQ(*saved, 1);
}

volatile sig_atomic_t plain_calls = 0;
volatile sig_atomic_t sender = 0;
void plain_handler(int /*number*/) { plain_calls = plain_calls + 1; }
void informed_handler(int /*number*/, siginfo_t* info, void* /*context*/) { sender = info->si_pid; }

struct sigaction action_of(int number) {
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  return action;
}

TEST(Preempt, TheProgramsHandlersAreChainedAndRestored) {
  run_in_fork([] {
    struct sigaction informed {};
    informed.sa_sigaction = informed_handler;
    informed.sa_flags = SA_SIGINFO;
    sigaction(SIGUSR2, &informed, nullptr);
    (void)signal(SIGINT, plain_handler);
    struct sigaction once {};
    once.sa_handler = plain_handler;
    once.sa_flags = static_cast<int>(SA_RESETHAND);
    sigaction(SIGURG, &once, nullptr);
    start_alone();
    EXPECT_EQ(action_of(SIGINT).sa_handler, plain_handler);
    EXPECT_EQ(action_of(SIGTERM).sa_handler, SIG_DFL);
    for (const int number : {SIGINT, SIGUSR2, SIGURG, SIGTERM, SIGRTMIN}) {
      expect_ok(ferry_preempt_enable(number));
    }
    EXPECT_EQ(action_of(SIGUSR2).sa_flags & SA_RESTART, 0);

    Fork worker([] { (void)raise(SIGTERM); });
    worker.expect_death_by(SIGTERM);
    EXPECT_FALSE(reached(0));

    errno = EDOM;
    for (const int number : {SIGINT, SIGUSR2, SIGURG, SIGURG}) (void)raise(number);
    EXPECT_EQ(errno, EDOM);
    step_until_reached(1);
    EXPECT_EQ(plain_calls, 2);
    EXPECT_EQ(sender, getpid());

    (void)signal(SIGRTMIN, plain_handler);
    expect_ok(ferry_finalize());
    EXPECT_EQ(action_of(SIGINT).sa_handler, plain_handler);
    EXPECT_EQ(action_of(SIGUSR2).sa_sigaction, informed_handler);
    EXPECT_EQ(action_of(SIGTERM).sa_handler, SIG_DFL);
    EXPECT_EQ(action_of(SIGRTMIN).sa_handler, plain_handler) << "installed after Ferry's";
  });
}

TEST(Preempt, ANoticeWaitsUntilFifteenMinutesAreLeft) {
  run_in_fork([] {
    start_alone();
    expect_ok(ferry_preempt_enable(FERRY_NO_SIGNAL));
    EXPECT_EQ(action_of(SIGTERM).sa_handler, SIG_DFL);
    expect_ok(ferry_preempt_notify(3600));
    usleep(30'000);
    EXPECT_FALSE(reached(1));
    expect_ok(ferry_preempt_notify(900.05));
    expect_ok(ferry_preempt_notify(INFINITY));
    EXPECT_GT(step_until_reached(2), 1);
    expect_ok(ferry_finalize());
  });
}

TEST(Preempt, MisuseIsRefused) {
  run_in_fork([] {
    int answer = -1;
    expect_error(ferry_preempt_enable(SIGTERM), FERRY_ERR_INVALID, "not running");
    start_alone();
    for (const int bad : {-2, SIGKILL, SIGSEGV, 1000}) {
      expect_invalid(ferry_preempt_enable(bad), "signal_number");
    }
    expect_invalid(ferry_reached_sync_point(100, &answer), "ferry_preempt_enable");
    EXPECT_EQ(answer, 0);
    EXPECT_EQ(ferry_preempt_notify(0), FERRY_ERR_INVALID);
    expect_ok(ferry_preempt_enable(SIGTERM));
    expect_invalid(ferry_preempt_enable(FERRY_DEFAULT_SIGNAL), "already");
    EXPECT_EQ(ferry_preempt_notify(-1), FERRY_ERR_INVALID);
    EXPECT_EQ(ferry_preempt_notify(NAN), FERRY_ERR_INVALID);
    expect_invalid(ferry_reached_sync_point(1, nullptr), "reached");
    EXPECT_FALSE(reached(5));
    expect_error(ferry_reached_sync_point(4, &answer), FERRY_ERR_INVALID, "step is 4.*5");
    run_in_fork([&] {
      expect_error(ferry_reached_sync_point(6, &answer), FERRY_ERR_INVALID, "fork");
      _exit(testing::Test::HasFailure());
    });
    expect_ok(ferry_finalize());
    expect_invalid(ferry_reached_sync_point(7, &answer), "ferry_preempt_enable");
  });
}

TEST(Preempt, ADeadRankIsNamedAndNoStepIsChosen) {
  for (const int victim : {0, 2}) {
    const Port port;
    const Counter ready;
    auto forks = start_ranks(3, [&](int rank) {
      start_at(port.url(), rank, 3);
      expect_ok(ferry_preempt_enable(FERRY_NO_SIGNAL));
      ++*ready;
      ready.await(4);
      expect_ok(ferry_preempt_notify(0));
      int answer = 0;
      ferry_status status = FERRY_OK;
      for (int64_t step = 0; status == FERRY_OK && answer == 0; ++step) {
        status = ferry_reached_sync_point(step, &answer);
      }
      expect_error(status, FERRY_ERR_PEER_LOST, join("cannot agree.*rank ", victim));
      EXPECT_EQ(answer, 0);
      ++*ready;
      ready.await(6);
      _exit(testing::Test::HasFailure());
    });
    ready.await(3);
    Fork& dying = *std::next(forks.begin(), victim);
    dying.signal(SIGKILL);
    dying.expect_death_by(SIGKILL);
    ++*ready;
  }
}

}  // namespace
}  // namespace start_test
