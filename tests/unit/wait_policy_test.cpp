#include "engine/wait_policy.hpp"

#include <gtest/gtest.h>

#include <cfenv>

namespace ferry {
namespace {

using Rest = WaitPolicy::Rest;

// A rank on a made-up clock, which waits whenever it is not working.
struct Waiter {
  explicit Waiter(double ranks_per_core, Duration start = 1h)
      : policy(ranks_per_core), now(start) {}

  bool yields() const { return policy.rest(now, 200us) == Rest::yield; }

  // It rests as it is told; a yield would last `away`, and a sleep 100 µs.
  void rest(Duration away) {
    const Instant start = now;
    if (yields()) {
      policy.yielded(start, now += away);
      in_yields += away;
    } else {
      policy.slept(now += 100us);
    }
  }

  // Each slow yield comes after `work` and after many quick ones.
  void live(Duration length, Duration work, Duration slow_yield) {
    for (const Instant end = now + length; now < end;) {
      now += work;
      for (int quick = 0; quick < 100 && yields(); ++quick) {
        now += 500ns;
        rest(1us);
      }
      rest(slow_yield);
    }
  }

  WaitPolicy policy;
  Instant now;
  Duration in_yields{};
};

TEST(WaitPolicy, SpinsThenYieldsThenSleeps) {
  const Waiter alone(1);
  EXPECT_EQ(alone.policy.rest(alone.now, 10us), Rest::spin);
  EXPECT_EQ(alone.policy.rest(alone.now, 1ms), Rest::yield);
  EXPECT_EQ(alone.policy.rest(alone.now, 10ms), Rest::sleep);
}

TEST(WaitPolicy, NeverSpinsInACrowd) {
  const Waiter crowded(1.5);
  EXPECT_EQ(crowded.policy.rest(crowded.now, 0us), Rest::yield);
  EXPECT_EQ(crowded.policy.rest(crowded.now, 10ms), Rest::sleep);
}

// Its caller is the application's thread, which may have made inexact results trap.
TEST(WaitPolicy, RaisesNoFloatingPointException) {
  for (const double ranks_per_core : {1. / 3, 2.5}) {
    Waiter waiter(ranks_per_core);
    std::feclearexcept(FE_ALL_EXCEPT);
    waiter.live(1s, 5001ns, waiter.policy.stretched(3ms));
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0) << ranks_per_core;
  }
}

TEST(WaitPolicy, WakesFewTimesInALongWait) {
  int wakes = 0;
  for (Duration quiet_for{}; quiet_for < 1s; ++wakes)
    quiet_for += WaitPolicy::sleep_length(quiet_for);
  EXPECT_LT(wakes, 30);
}

TEST(WaitPolicy, SleepsBesideAStrangerAndYieldsOnceItHasGone) {
  for (const double ranks_per_core : {1.0, 2.5, 16.0}) {
    SCOPED_TRACE(ranks_per_core);
    Waiter waiter(ranks_per_core);
    waiter.live(20s, 5us, 3ms);
    EXPECT_LT(waiter.in_yields, 20s / 20);
    waiter.live(2s, 5us, 10us);
    EXPECT_TRUE(waiter.yields());
  }
}

TEST(WaitPolicy, RanksThatMetAStrangerAtDifferentTimesTryAgainTogether) {
  const auto next_try = [](Duration start) {
    Waiter waiter(4, start);
    waiter.live(1h + 10s - start, 5us, 3ms);
    while (!waiter.yields()) waiter.now += 1us;
    return std::chrono::floor<std::chrono::milliseconds>(waiter.now);
  };
  EXPECT_EQ(next_try(1h), next_try(1h + 333ms));
}

TEST(WaitPolicy, TakesNoRankForAStrangerThatWorksAsItDoes) {
  Waiter waiter(4);
  for (int round = 0; round < 1000; ++round) {
    waiter.live(1ns, 1ms, 3ms);
    ASSERT_TRUE(waiter.yields()) << round;
  }
}

TEST(WaitPolicy, OverlooksSlowYieldsThatAreRare) {
  Waiter waiter(4);
  for (int round = 0; round < 100; ++round) {
    waiter.live(50ms, 0us, 10us);
    waiter.rest(4ms);
    ASSERT_TRUE(waiter.yields()) << round;
  }
}

}  // namespace
}  // namespace ferry
