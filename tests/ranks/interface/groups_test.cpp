// Communicators that their members make alone.
#include <ferry/group.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "fixture.hpp"

namespace ranks {
namespace {

using Groups = RankTest;

TEST_F(Groups, HaveTheListedRanksInThatOrderAndNeedNoOthers) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    std::vector<int> list(members);
    std::iota(list.begin(), list.end(), 0);
    std::shuffle(list.begin(), list.end(), std::mt19937_64(seed));
    list.resize(1 + mix(seed) % members);
    const auto own = std::find(list.begin(), list.end(), rank);
    if (own == list.end()) continue;
    ferry_comm child = nullptr;
    ASSERT_TRUE(expect_ok(ferry_comm_create_group(comm, list.data(), list.size(), 0, &child)));
    EXPECT_EQ(ferry_rank(child), own - list.begin());
    std::vector<int> gathered(list.size());
    expect_ok(ferry_all_gather(child, &rank, gathered.data(), 1, FERRY_INT32, nullptr));
    EXPECT_EQ(gathered, list);
    expect_ok(ferry_comm_destroy(child));
  }
}

TEST_F(Groups, NoReceiveOfTheProgramsTakesTheirMessages) {
  if (size == 1) GTEST_SKIP() << "needs 2 ranks";
  if (rank > 1) return;
  const std::array pair = {0, 1};
  ferry_comm child = nullptr;
  Receive wildcard(comm, 64, FERRY_ANY_SOURCE, FERRY_ANY_TAG);
  if (rank == 1) {
    int done = 1;
    expect_ok(ferry_wait_for(&wildcard.request, 0.02, &done));
    EXPECT_EQ(done, 0);
    ferry_message got{};
    expect_ok(ferry_iprobe(comm, FERRY_BYTE, 0, FERRY_ANY_TAG, &got, &done));
    EXPECT_EQ(done, 0);
  }
  ASSERT_TRUE(expect_ok(ferry_comm_create_group(comm, pair.data(), 2, 5, &child)));
  Send(comm, 9, 1 - rank, 5).finish();
  wildcard.finish(9, 1 - rank, 5);
  expect_ok(ferry_comm_destroy(child));
}

TEST_F(Groups, BadListsAreRefused) {
  ferry_comm child = nullptr;
  for (const std::vector<int>& list : std::vector<std::vector<int>>{{}, {rank, rank}, {rank, size}})
    expect_invalid(ferry_comm_create_group(comm, list.data(), list.size(), 0, &child), "ranks");
  expect_invalid(ferry_comm_create_group(comm, &rank, 1, -1, &child), "tag");
}

}  // namespace
}  // namespace ranks
