// Waits, background progress, threads and communicators.
#include <ferry/exact.h>
#include <ferry/inspect.h>

#include <algorithm>
#include <array>
#include <deque>
#include <thread>
#include <utility>

#include "fixture.hpp"

namespace ranks {
namespace {

using Requests = RankTest;

TEST_F(Requests, NullCountsAsFinished) {
  std::vector<ferry_request> requests(2);
  int tested = 0;
  int waited = 0;
  size_t index = 0;
  expect_ok(ferry_wait(requests.data()));
  expect_ok(ferry_test(requests.data(), &tested));
  expect_ok(ferry_wait_for(requests.data(), 0, &waited));
  expect_ok(ferry_wait_all(requests.data(), 2));
  expect_ok(ferry_wait_all(nullptr, 0));
  expect_ok(ferry_wait_any(requests.data(), 2, &index));
  EXPECT_TRUE(tested && waited);
  EXPECT_EQ(index, 2U);
}

// As from an atexit handler, which runs after the destructors of the main thread's own objects.
TEST_F(Requests, CallsThatKeepMemoryWorkWhileTheirThreadEnds) {
  struct Caller {
    void call() const {
      const std::vector<double> terms(5000, 0.5);
      double total = 0;
      expect_ok(ferry_sum_exact(comm, terms.data(), 5000, 1, FERRY_FLOAT64, &total, nullptr));
      EXPECT_EQ(total, 2500 * ferry_size(comm));
      EXPECT_NE(ferry_setting("FERRY_TIMEOUT"), nullptr);

      // The others come late, so that rank 0 really waits.
      if (ferry_rank(comm) != 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
      std::array<ferry_request, 3> requests{};
      size_t index = 0;
      expect_ok(ferry_barrier(comm, &requests[1]));
      expect_ok(ferry_wait_any(requests.data(), requests.size(), &index));
      EXPECT_EQ(index, 1U);
    }
    ~Caller() { call(); }
    ferry_comm comm;
  };
  std::jthread([&] {
    thread_local const Caller outlives_ferrys{comm};
    outlives_ferrys.call();
  }).join();
}

TEST_F(Requests, WithoutOneAMessageCallBlocks) {
  const size_t bytes = large(MiB);
  Send send(comm, bytes, right, 0);
  const Buffer out(blank(bytes));
  expect_ok(ferry_irecv(comm, out.data(), bytes, FERRY_BYTE, left, 0, nullptr, nullptr));
  out.expect(pattern(bytes, left));
  send.finish();

  Receive receive(comm, bytes, left, 0);
  expect_ok(ferry_isend(comm, send.buffer.data(), bytes, FERRY_BYTE, right, 0, nullptr));
  receive.finish(bytes, left, 0);
}

TEST_F(Requests, TestAloneFinishesACollective) {
  Collective collective(comm, {.count = 100'000});
  ferry_request request = nullptr;
  ferry_status status = collective.post(&request);
  for (int done = 0; !done && status == FERRY_OK;) {
    status = ferry_test(&request, &done);
    std::this_thread::yield();
  }
  EXPECT_EQ(request, nullptr);
  collective.verify(status);
}

TEST_F(Requests, AWaitWithALimitLeavesTheRequestAlive) {
  Receive receive(comm, 8, left, 0);
  int done = 1;
  expect_ok(ferry_test(&receive.request, &done));
  EXPECT_EQ(done, 0);
  for (const double seconds : {0.0, 0.005}) {
    done = 1;
    expect_ok(ferry_wait_for(&receive.request, seconds, &done));
    EXPECT_EQ(done, 0);
    EXPECT_NE(receive.request, nullptr);
  }
  barrier();
  Send(comm, 8, right, 0).finish();
  expect_ok(ferry_wait_for(&receive.request, 60, &done));
  EXPECT_EQ(done, 1);
  EXPECT_EQ(receive.request, nullptr);
  receive.finish(8, left, 0);
}

TEST_F(Requests, WaitAnyGivesTheOneThatFinished) {
  std::deque<Receive> receives;
  std::vector<ferry_request> requests = {nullptr};
  for (int tag = 1; tag <= 3; ++tag) {
    requests.push_back(std::exchange(receives.emplace_back(comm, 8, left, tag).request, nullptr));
  }
  for (const int tag : {2, 3, 1}) {
    barrier();
    Send(comm, 8, right, tag).finish();
    size_t index = 0;
    expect_ok(ferry_wait_any(requests.data(), requests.size(), &index));
    EXPECT_EQ(index, static_cast<size_t>(tag));
    receives[static_cast<size_t>(tag) - 1].finish(8, left, tag);
  }
  EXPECT_EQ(requests, std::vector<ferry_request>(4));
}

TEST_F(Requests, WaitAllFinishesEveryOneAndGivesTheFailure) {
  Receive narrow(comm, 7, left, 0);
  Receive wide(comm, large(MiB), left, 1);
  Send first(comm, 8, right, 0);
  Send second(comm, large(MiB), right, 1);
  std::vector<ferry_request> requests = {narrow.request, nullptr, std::exchange(wide.request, {}),
                                         first.request, second.request};
  expect_ok(ferry_barrier(comm, &requests.emplace_back()));
  expect_error(ferry_wait_all(requests.data(), requests.size()), FERRY_ERR_TRUNCATED);
  EXPECT_EQ(requests, std::vector<ferry_request>(6));
  wide.finish(large(MiB), left, 1);
}

// Between neighbours, short messages are over as they are posted.
TEST_F(Requests, OneThatIsOverAtOnceIsStillReleasedExactlyOnce) {
  Send send(comm, 8, right, 0);
  barrier();
  Receive receive(comm, 8, left, 0);
  const std::array stale = {send.request, receive.request};
  int cancelled = 0;
  expect_error(ferry_cancel(&send.request, &cancelled), FERRY_ERR_INVALID);
  std::array twice = {send.request, send.request};
  expect_error(ferry_wait_all(twice.data(), 2), FERRY_ERR_INVALID);
  receive.finish(8, left, 0);

  Send later(comm, 8, right, 1);  // which may get the first one's place
  for (ferry_request handle : stale) expect_error(ferry_wait(&handle), FERRY_ERR_INVALID);
  Receive last_one(comm, 8, left, 1);
  size_t index = 1;
  expect_ok(ferry_wait_any(&later.request, 1, &index));
  EXPECT_EQ(index, 0U);
  EXPECT_EQ(later.request, nullptr);
  last_one.finish(8, left, 1);
}

class BackgroundProgress : public RankTest {
 protected:
  void SetUp() override {
    RankTest::SetUp();
    const char* setting = std::getenv("FERRY_PROGRESS_THREAD");
    if (size < 2 || (setting && std::string(setting) == "off")) {
      GTEST_SKIP() << "needs 2 ranks or more, and the progress thread";
    }
  }

  // Rank 0 stays outside Ferry until the last rank has done its part.
  template <typename Part>
  void while_rank_0_computes(const Signals& signals, Part part) const {
    if (rank == 0) {
      signals.raise("computing");
      EXPECT_TRUE(signals.await("finished")) << "the request stood still";
      return;
    }
    EXPECT_TRUE(signals.await("computing"));
    part();
    if (rank == last) signals.raise("finished");
  }

  const size_t bytes = large(4 * MiB);
};

TEST_F(BackgroundProgress, AdvancesASend) {
  const Signals signals(comm);
  Send send(comm, rank == 0 ? bytes : 0, rank == 0 ? last : FERRY_NO_PEER, 0);
  while_rank_0_computes(signals, [&] {
    if (rank == last) Receive(comm, bytes, 0, 0).finish(bytes, 0, 0);
  });
  send.finish();
}

TEST_F(BackgroundProgress, AdvancesAReceive) {
  const Signals signals(comm);
  Receive receive(comm, rank == 0 ? bytes : 0, rank == 0 ? last : FERRY_NO_PEER, 0);
  while_rank_0_computes(signals, [&] {
    if (rank == last) Send(comm, bytes, 0, 0).finish();
  });
  if (rank == 0) return receive.finish(bytes, last, 0);
  expect_ok(ferry_wait(&receive.request));
}

TEST_F(BackgroundProgress, AdvancesACollective) {
  const Signals signals(comm);
  Collective collective(comm, {.count = large(MiB) / sizeof(int32_t)});
  ferry_request request = nullptr;
  if (rank == 0) expect_ok(collective.post(&request));
  while_rank_0_computes(signals, [&] { expect_ok(collective.post(nullptr)); });
  collective.verify(ferry_wait(&request));
}

class Communicators : public RankTest {
 protected:
  // The group must hold these ranks of comm, in this order, and work. Destroys it.
  void expect_members(ferry_comm group, const std::vector<int>& expected, Where where = {}) const {
    if (std::count(expected.begin(), expected.end(), rank) == 0) {
      if (group) report_failure("an outsider got a communicator", where);
      return;
    }
    ASSERT_EQ(ferry_size(group), static_cast<int>(expected.size()));
    EXPECT_EQ(expected.at(static_cast<size_t>(ferry_rank(group))), rank);
    std::vector<int> gathered(expected.size());
    expect_ok(ferry_all_gather(group, &rank, gathered.data(), 1, FERRY_INT32, nullptr), where);
    EXPECT_EQ(gathered, expected);
    expect_translations(group, expected);
    exercise(group, where);
    expect_ok(ferry_comm_destroy(group), where);
  }

  void expect_translations(ferry_comm group, const std::vector<int>& expected) const {
    for (int in_comm = 0; in_comm < size; ++in_comm) {
      const auto found = std::find(expected.begin(), expected.end(), in_comm);
      int in_group = -1;
      expect_ok(ferry_comm_translate_rank(comm, in_comm, group, &in_group));
      EXPECT_EQ(in_group, found == expected.end() ? long{FERRY_NO_PEER} : found - expected.begin());
      if (found == expected.end()) continue;
      int back = -1;
      expect_ok(ferry_comm_translate_rank(group, in_group, comm, &back));
      EXPECT_EQ(back, in_comm);
    }
  }

  // Roots, peers and sources are ranks of the group.
  static void exercise(ferry_comm group, Where where = {}) {
    const int n = ferry_size(group);
    const int before = (ferry_rank(group) + n - 1) % n;
    check_blocking(group, {.kind = Kind::broadcast, .count = 30'000, .root = n - 1}, where);
    check_blocking(group, {.kind = Kind::scan}, where);
    Send send(group, 50, (ferry_rank(group) + 1) % n, 0);
    Receive(group, 50, FERRY_ANY_SOURCE, 0).finish(50, before, 0, 0, where);
    send.finish(where);
  }

  std::vector<int> ranks_from(int first, int step, int end) const {
    std::vector<int> list;
    for (int member = first; member < end; member += step) list.push_back(member);
    return list;
  }

  ferry_comm duplicate() const {
    ferry_comm copy = nullptr;
    expect_ok(ferry_comm_dup(comm, &copy));
    return copy;
  }

  // Not NULL, so that a call which must give NULL is seen to.
  ferry_comm child = world;
};

TEST_F(Communicators, DupKeepsTheRanks) { expect_members(duplicate(), ranks_from(0, 1, size)); }

TEST_F(Communicators, SplitOrdersByKeyThenByRank) {
  std::vector<int> same_parity = ranks_from(rank % 2, 2, size);
  expect_ok(ferry_comm_split(comm, rank % 2, 7, &child));
  expect_members(child, same_parity);
  std::reverse(same_parity.begin(), same_parity.end());
  expect_ok(ferry_comm_split(comm, rank % 2 * 1'000'000, -rank, &child));
  expect_members(child, same_parity);
}

TEST_F(Communicators, NoColorJoinsNothing) {
  expect_ok(ferry_comm_split(comm, rank == 0 ? FERRY_NO_COLOR : 0, 0, &child));
  expect_members(child, ranks_from(1, 1, size));
}

TEST_F(Communicators, ASubgroupIsSortedAscending) {
  const std::vector<int> list = size == 1 ? std::vector<int>{0} : std::vector<int>{last, 0};
  expect_ok(ferry_comm_subgroup(comm, list.data(), list.size(), &child));
  expect_members(child, {list.rbegin(), list.rend()});
}

TEST_F(Communicators, SeveralSubgroupsAtOnce) {
  const std::vector<int> list = rank % 3 == 2 ? std::vector<int>{} : ranks_from(rank % 3, 3, size);
  expect_ok(ferry_comm_subgroup(comm, list.data(), list.size(), &child));
  expect_members(child, list);
}

TEST_F(Communicators, BlocksOfEverySizeThatDivides) {
  for (int block = 1; block <= size; ++block) {
    if (size % block != 0) continue;
    const int first = rank / block * block;
    expect_ok(ferry_comm_split_blocks(comm, block, &child));
    expect_members(child, ranks_from(first, 1, first + block));
  }
}

TEST_F(Communicators, AGrandchildOutlivesItsParent) {
  ferry_comm reversed = nullptr;
  expect_ok(ferry_comm_split(comm, 0, -rank, &reversed));
  expect_ok(ferry_comm_split(reversed, rank % 2, 0, &child));
  expect_ok(ferry_comm_destroy(reversed));
  const std::vector<int> same_parity = ranks_from(rank % 2, 2, size);
  expect_members(child, {same_parity.rbegin(), same_parity.rend()});
}

TEST_F(Communicators, RanksThatMadeDifferentNumbersOfThemStillAgree) {
  ferry_comm alone = nullptr;
  expect_ok(ferry_comm_split_blocks(comm, 1, &alone));
  for (int i = 0; i < 2 * rank; ++i) {
    expect_ok(ferry_comm_dup(alone, &child));
    expect_ok(ferry_comm_destroy(child));
  }
  expect_members(duplicate(), ranks_from(0, 1, size));
  expect_ok(ferry_comm_destroy(alone));
}

TEST_F(Communicators, DestroyIsLocalAndInAnyOrder) {
  std::vector<ferry_comm> copies(30);
  for (ferry_comm& copy : copies) copy = duplicate();
  for (ferry_comm copy : copies) check_blocking(copy, {.kind = Kind::broadcast});
  std::rotate(copies.begin(), copies.begin() + 7 * rank % 30, copies.end());
  // A destroy that waited for its peers would never get the token.
  if (rank != 0) Receive(comm, 0, left, 0).finish(0, left, 0);
  for (ferry_comm copy : copies) expect_ok(ferry_comm_destroy(copy));
  if (rank != last) Send(comm, 0, right, 0).finish();
}

TEST_F(Communicators, DestroyIsRefusedWhileARequestRuns) {
  child = duplicate();
  Receive receive(child, 8, left, 0);
  expect_error(ferry_comm_destroy(child), FERRY_ERR_INVALID, "request");
  barrier();
  Send(child, 8, right, 0).finish();
  receive.finish(8, left, 0);
  expect_ok(ferry_comm_destroy(child));
}

TEST_F(Communicators, ADestroyedHandleStaysInvalid) {
  child = duplicate();
  expect_ok(ferry_comm_destroy(child));
  ferry_comm successor = duplicate();
  EXPECT_EQ(ferry_rank(child), -1);
  EXPECT_EQ(ferry_size(child), -1);
  expect_invalid(ferry_barrier(child, nullptr), "comm");
  expect_invalid(ferry_comm_destroy(child), "comm");
  expect_members(successor, ranks_from(0, 1, size));
}

TEST_F(Communicators, MessagesStayOnTheirOwn) {
  child = duplicate();
  Send on_parent(comm, 64, right, 0, 1);
  Send on_child(child, 64, right, 0, 2);
  Receive(child, 64, FERRY_ANY_SOURCE, FERRY_ANY_TAG).finish(64, left, 0, 2);
  Receive(comm, 64, FERRY_ANY_SOURCE, FERRY_ANY_TAG).finish(64, left, 0, 1);
  on_parent.finish();
  on_child.finish();
  expect_ok(ferry_comm_destroy(child));
}

TEST_F(Communicators, CollectivesOnTwoMayBePostedInEitherOrder) {
  child = duplicate();
  std::array collectives = {Collective(comm, {.count = 90'000, .seed = 1}),
                            Collective(child, {.count = 90'000, .seed = 2})};
  const auto first = static_cast<size_t>(rank % 2);
  ferry_request request = nullptr;
  expect_ok(collectives[first].post(&request));
  collectives[1 - first].verify(collectives[1 - first].post(nullptr));
  collectives[first].verify(ferry_wait(&request));
  expect_ok(ferry_comm_destroy(child));
}

TEST_F(Communicators, ThreadsUseAndMakeTheirOwnAtOnce) {
  const auto work = [this](ferry_comm own, uint64_t first_seed) {
    ferry_comm nested = nullptr;
    expect_ok(ferry_comm_dup(own, &nested));
    for (uint64_t seed = first_seed; seed < first_seed + (quick ? 10 : 30); ++seed) {
      check_blocking(own, random_call(seed, size, 256 * KiB));
      check_nonblocking(nested, random_call(~seed, size, 4 * KiB));
    }
    exercise(nested);
    expect_ok(ferry_comm_destroy(nested));
    expect_ok(ferry_comm_destroy(own));
  };
  std::vector<std::thread> threads;
  for (const uint64_t seed : {100U, 200U, 300U}) threads.emplace_back(work, duplicate(), seed);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace ranks
