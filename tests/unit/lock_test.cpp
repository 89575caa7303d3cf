#include "base/lock.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "api/entry.hpp"
#include "base/membarrier.hpp"
#include "comm/directory.hpp"

namespace ferry {
namespace {

class BiasedLock : public testing::Test {
 protected:
  void SetUp() override {
    if (!register_for_membarrier()) GTEST_SKIP() << "the kernel has no membarrier";
    std::thread([&] { lock.allow_bias(); }).join();
  }
  void take_often() {
    for (int i = 0; i < 1000; ++i) const Locked locked(lock);
  }
  bool another_thread_gets_it() {
    bool got = false;
    std::thread([&] {
      got = lock.try_lock();
      if (got) lock.unlock();
    }).join();
    return got;
  }

  Lock lock;
};

TEST_F(BiasedLock, GoesToAThreadThatKeepsTakingItAndIsRevokedByAnother) {
  EXPECT_FALSE(lock.is_biased());
  take_often();
  EXPECT_TRUE(lock.is_biased());
  {
    const Locked locked(lock);
    EXPECT_FALSE(another_thread_gets_it());
    EXPECT_FALSE(lock.try_lock());  // as from a signal handler
  }
  EXPECT_TRUE(another_thread_gets_it());
  EXPECT_FALSE(lock.is_biased());
  take_often();
  EXPECT_TRUE(lock.is_biased());
}

TEST_F(BiasedLock, ExcludesThroughManyRevocations) {
  constexpr int revocations = 300;
  volatile uint64_t count = 0;
  uint64_t own_turns = 0;
  std::atomic<int> rivals_left = 2;
  const auto add_one = [&] {
    const Locked locked(lock);
    count = count + 1;
  };
  const auto rival = [&] {
    for (int i = 0; i < revocations; ++i) {
      while (!lock.is_biased()) std::this_thread::yield();
      add_one();
    }
    --rivals_left;
  };
  take_often();
  {
    const std::jthread one(rival), other(rival);
    for (; rivals_left > 0; ++own_turns) {
      add_one();
      if (own_turns % 4096 == 0) std::this_thread::yield();
    }
  }
  EXPECT_EQ(uint64_t{count}, own_turns + 2 * revocations);
}

TEST(Directory, AnswersRankAndSizeWhileTheLockIsHeld) {
  constexpr uint64_t handle = uint64_t{7} << 32 | 5000;
  auto* const comm = reinterpret_cast<ferry_comm>(handle);
  {
    const Locked locked(api::library.lock);
    directory.add(handle, {3, 9});
    EXPECT_EQ(ferry_rank(comm), 3);
    EXPECT_EQ(ferry_size(comm), 9);
    EXPECT_FALSE(directory.find(handle + Context::slot_limit));
    directory.remove(handle);
  }
  EXPECT_EQ(ferry_rank(comm), -1);
}

}  // namespace
}  // namespace ferry
