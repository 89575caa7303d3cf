// <ferry/ferry.hpp> on three ranks. The program owns MPI, so that each test can start Ferry anew.
#include <mpi.h>
#include <ferry/ferry.hpp>

#include <array>
#include <functional>
#include <future>
#include <list>

#include "../ranks/support/harness.hpp"

namespace {

using Ints = std::vector<int>;
using Sizes = std::vector<size_t>;
using Blocking = ferry::communicator;
using Async = decltype(std::declval<Blocking>().async());

// clang-format off
template <typename Comm, typename In, typename Out>
concept reduces = requires(Comm comm) { comm.all_reduce(std::declval<In>(), std::declval<Out>(), FERRY_SUM); };
template <typename Comm, typename In>
concept sends = requires(Comm comm) { comm.send(std::declval<In>(), 0, 0); };
template <typename In>
concept joins_batch = requires { ferry::p2p_send(std::declval<In>(), 0, 0); };
template <typename Layout>
concept shapes_entry = requires(int* origin) { std::declval<Layout>().p2p_send(origin, 0, 0); };
// clang-format on

static_assert(reduces<Async, const Ints&, Ints&> && reduces<Async, std::span<int>, int (&)[3]>);
static_assert(reduces<Blocking, Ints, Ints&> && sends<Blocking, Ints>);
static_assert(!reduces<Async, Ints, Ints&> && !sends<Async, std::array<int, 2>>, "a temporary");
static_assert(!reduces<Blocking, Ints&, Ints>, "a temporary");
static_assert(joins_batch<Ints&> && !joins_batch<Ints>, "a temporary");
static_assert(shapes_entry<ferry::layout<int>&> && !shapes_entry<ferry::layout<int>>);
static_assert(!reduces<Blocking, Ints&, const Ints&>, "cannot be written");
static_assert(!reduces<Blocking, Ints&, std::vector<float>&>, "two types");
static_assert(!sends<Blocking, std::list<int>&> && !sends<Blocking, std::vector<bool>&>);
static_assert(!sends<Blocking, std::vector<int*>&> && !ferry::element<long double>);
static_assert(ferry::dtype_of<int16_t> == FERRY_INT16 && ferry::dtype_of<uint8_t> == FERRY_UINT8);
static_assert(ferry::dtype_of<long long> == FERRY_INT64 && ferry::dtype_of<size_t> == FERRY_UINT64);

void expect_ints(const Ints& got, const Ints& expected, ranks::Where where = {}) {
  if (got == expected) return;
  ranks::report_failure(
      "got " + testing::PrintToString(got) + ", not " + testing::PrintToString(expected), where);
}

void expect_throws(ferry_status status, const char* pattern, const std::function<void()>& call,
                   ranks::Where where = {}) {
  try {
    call();
    ranks::report_failure("nothing was thrown", where);
  } catch (const ferry::error& error) {
    ranks::expect_text(ferry_status_name(error.status()), ferry_status_name(status), where);
    ranks::expect_text(error.what(), pattern, where);
  }
}

class Cxx : public testing::Test {
 protected:
  static void SetUpTestSuite() { MPI_Init(nullptr, nullptr); }
  static void TearDownTestSuite() { MPI_Finalize(); }
  void SetUp() override { ASSERT_EQ(world.size(), 3); }

  Ints by_rank(const std::array<Ints, 3>& choices) const {
    return choices[static_cast<size_t>(rank)];
  }

  ferry::session session;
  ferry::communicator& world = session.world();
  const int rank = world.rank();
  const int next = (rank + 1) % 3;
  const int previous = (rank + 2) % 3;
  const Ints mine = {10 * rank, 10 * rank + 1, 10 * rank + 2};
  Ints one = Ints(1), three = Ints(3), nine = Ints(9);
};

TEST_F(Cxx, MovesData) {
  world.barrier();
  three = mine;
  world.broadcast(three, 2);
  expect_ints(three, {20, 21, 22});
  world.scatter(rank == 1 ? mine : Ints(), one, 1);
  expect_ints(one, {10 + rank});
  world.all_gather(mine, nine);
  expect_ints(nine, {0, 1, 2, 10, 11, 12, 20, 21, 22});
  world.all_to_all(mine, three);
  expect_ints(three, {rank, 10 + rank, 20 + rank});
  Ints gathered(rank == 2 ? 3 : 0);
  world.gather(std::array{rank + 5}, gathered, 2);
  expect_ints(gathered, by_rank({{{}, {}, {5, 6, 7}}}));
}

TEST_F(Cxx, Reduces) {
  world.all_reduce(mine, three, FERRY_SUM);
  expect_ints(three, {30, 33, 36});
  world.reduce(mine, three, FERRY_MAX, 0);
  expect_ints(three, rank == 0 ? Ints{20, 21, 22} : Ints{30, 33, 36});
  world.reduce_scatter(mine, one, FERRY_SUM);
  expect_ints(one, {30 + 3 * rank});
  world.scan(mine, three, FERRY_SUM);
  expect_ints(three, by_rank({{{0, 1, 2}, {10, 12, 14}, {30, 33, 36}}}));
  world.exscan(mine, three, FERRY_SUM);
  expect_ints(three, by_rank({{{0, 0, 0}, {0, 1, 2}, {10, 12, 14}}}));

  EXPECT_EQ(world.all_reduce(rank + 1.0, ferry::scaled_sum(0.25)), 1.5);
  EXPECT_EQ(world.all_reduce(std::complex<double>(rank, 1), FERRY_SUM), std::complex(3.0, 3.0));
  EXPECT_EQ(world.all_reduce(ferry_float64_int64{rank == 1 ? -1.0 : 0, rank}, FERRY_MINLOC).index,
            1);
}

TEST_F(Cxx, MovesBlocks) {
  const Sizes counts = {2, 0, 1};
  const Sizes offsets = {1, 3, 0};
  Ints part(counts[static_cast<size_t>(rank)]);
  world.scatterv(mine, {counts, offsets}, part, 2);
  expect_ints(part, by_rank({{{21, 22}, {}, {20}}}));
  world.all_gatherv(part, three, {counts});
  expect_ints(three, {21, 22, 20});
  world.gatherv(part, three, rank == 1 ? ferry::blocks{counts, offsets} : ferry::blocks{}, 1);
  expect_ints(three, rank == 1 ? Ints{20, 21, 22} : Ints{21, 22, 20});
  world.reduce_scatterv(mine, {counts}, part, FERRY_SUM);
  expect_ints(part, by_rank({{{30, 33}, {}, {36}}}));

  Ints from_all(3 * part.size());
  world.all_to_allv(mine, {counts}, from_all, {Sizes(3, part.size())});
  expect_ints(from_all, by_rank({{{0, 1, 10, 11, 20, 21}, {}, {2, 12, 22}}}));
}

TEST_F(Cxx, RefusesBuffersOfTheWrongSize) {
  const auto refuses = [](const char* pattern, auto call, ranks::Where where = {}) {
    expect_throws(FERRY_ERR_INVALID, pattern, call, where);
  };
  refuses("out has 3 elements, but needs 9", [&] { world.all_gather(mine, three); });
  refuses("out has 1 ", [&] { world.all_reduce(mine, one, FERRY_SUM); });
  refuses("out has 1 ", [&] { world.reduce(mine, one, FERRY_SUM, rank); });
  refuses("out has 1 ", [&] { world.gather(mine, one, rank); });
  refuses("in has 3 ", [&] { world.scatter(mine, three, rank); });
  refuses("in has 3 ", [&] { world.reduce_scatter(mine, three, FERRY_SUM); });
  refuses("in has 1 ", [&] { world.all_to_all(one, one); });
  refuses("counts has 2 ", [&] { world.all_gatherv(one, three, {Sizes(2, 1)}); });
  refuses("out is too short .* rank 1", [&] { world.all_gatherv(one, three, {Sizes(3, 2)}); });
  refuses("rank 0", [&] { world.all_gatherv(one, three, {Sizes(3, 1), Sizes(3, SIZE_MAX)}); });
  refuses("root is 3", [&] { world.broadcast(three, 3); });
  refuses("empty", [&] { ferry::communicator().all_to_all(mine, three); });
  EXPECT_EQ(world.all_reduce(1, FERRY_SUM), 3);
}

TEST_F(Cxx, ExchangesMessages) {
  ferry::request sent = world.async().send(mine, next, 7);
  EXPECT_EQ(world.probe<int>(previous, FERRY_ANY_TAG).count, 3U);
  EXPECT_TRUE(world.iprobe<int>(previous, 7) && !world.iprobe<int>(previous, 8));
  ferry_message got{};
  world.recv(nine, FERRY_ANY_SOURCE, 7, &got);
  ranks::expect_message(got, previous, 7, 3);
  EXPECT_EQ(nine[2], 10 * previous + 2);
  EXPECT_TRUE(sent.wait_for(60) && sent.test() && !sent.pending());

  world.batch_isend_irecv({ferry::p2p_recv(three, next, 1), ferry::p2p_send(mine, previous, 1)});
  expect_ints(three, {10 * next, 10 * next + 1, 10 * next + 2});

  ferry::request too_small = world.async().recv(one, previous, 2);
  world.send(mine, next, 2);
  expect_throws(FERRY_ERR_TRUNCATED, ".", [&] { too_small.wait(); });
}

TEST_F(Cxx, SendsViews) {
  const auto column = ferry::layout<int>::subarray({3, 3}, {3, 1}, {0, 1});
  const auto backwards = ferry::layout<int>::strided({3}, {-4});
  world.batch_isend_irecv(
      {backwards.p2p_send(&mine[2], next, 0), column.p2p_recv(nine.data(), previous, 0)});
  const int base = 10 * previous;
  expect_ints(nine, {0, base + 2, 0, 0, base + 1, 0, 0, base, 0});
  world.pack(nine.data(), column, three);
  expect_ints(three, {base + 2, base + 1, base});
  world.unpack(mine, &three[2], backwards);
  expect_ints(three, {mine[2], mine[1], mine[0]});
  expect_throws(FERRY_ERR_INVALID, "packed has 1 ", [&] { world.pack(nine.data(), column, one); });
  expect_throws(FERRY_ERR_INVALID, "starts", [] { ferry::layout<int>::subarray({3}, {1}, {}); });
}

TEST_F(Cxx, AllocatesMemoryThatNeighboursMap) {
  using Shared = std::vector<int, ferry::allocator<int>>;
  Shared sent, received(100'000);
  for (int i = 0; i < 100'000; ++i) sent.push_back(3 * i + rank);
  world.batch_isend_irecv({ferry::p2p_send(sent, next, 0), ferry::p2p_recv(received, previous, 0)});
  for (int& value : sent) value += previous - rank;
  EXPECT_TRUE(received == sent);

  int* const memory = sent.data();
  sent = Shared();
  EXPECT_EQ(ferry_free(memory), FERRY_ERR_INVALID) << "the vector has freed it";
  EXPECT_EQ(ferry_free(ferry::allocator<double>(sent.get_allocator()).allocate(1)), FERRY_OK);
  EXPECT_THROW((void)sent.get_allocator().allocate(SIZE_MAX / 4 + 2), std::bad_array_new_length);

  session.finalize();
  EXPECT_EQ(received.back(), 3 * 99'999 + previous);
  expect_throws(FERRY_ERR_INVALID, "not running", [&] { sent.resize(1); });
}

TEST_F(Cxx, WaitsForSeveralRequests) {
  std::vector<ferry::request> requests;
  requests.push_back(world.async().recv(one, previous, 0));
  requests.push_back(world.async().all_reduce(mine, three, FERRY_MIN));
  EXPECT_EQ(ferry::wait_any(requests), 1U);
  world.barrier();
  requests.push_back(world.async().send(std::span(mine).last(1), next, 0));
  ferry::wait_all(requests);
  expect_ints(one, {10 * previous + 2});
  expect_ints(three, {0, 1, 2});
  EXPECT_EQ(ferry::wait_any(requests), requests.size());
}

TEST_F(Cxx, HasOwnOperatorsExactSumsAndSynchronousSends) {
  const auto append = ferry::make_op<int>(
      [](int lower, int higher) { return lower * (higher < 10 ? 10 : 100) + higher; });
  EXPECT_EQ(world.all_reduce(rank + 1, append), 123);

  const std::vector<double> terms = {1e100, 1, -1e100};
  std::array<double, 2> results{};
  world.sum_exact(terms, {results.data(), 1});
  world.async().dot_exact(terms, std::span(terms), results[1]).wait();
  EXPECT_EQ(results[0], 3);
  EXPECT_DOUBLE_EQ(results[1], 6e200);

  ferry::request sent = world.async().ssend(mine, rank, 3);
  EXPECT_FALSE(sent.test());
  world.recv(three, rank, 3);
  sent.wait();
}

TEST_F(Cxx, CallsBackOnAGroupOfItsOwn) {
  if (rank == 1) return;
  const ferry::communicator pair = world.create_group({2, 0});
  std::promise<ferry_status> outcome;
  pair.async().all_reduce(mine, three, FERRY_SUM).on_completion([&](ferry_status status) {
    outcome.set_value(status);
  });
  EXPECT_EQ(outcome.get_future().get(), FERRY_OK);
  expect_ints(three, {20, 22, 24});
}

TEST_F(Cxx, ADroppedRequestLeavesItsBuffersAlone) {
  Ints large(1 << 20, rank);
  { const ferry::request dropped = world.async().all_reduce(large, large, FERRY_SUM); }
  EXPECT_EQ(std::count(large.begin(), large.end(), 3), 1 << 20);

  Ints withdrawn(3, -1);
  ferry::request request = world.async().recv(withdrawn, previous, 0);
  request = world.async().recv(withdrawn, previous, 0);
  EXPECT_TRUE(request.cancel());
  { const ferry::request dropped = world.async().recv(withdrawn, previous, 0); }
  world.barrier();
  world.batch_isend_irecv({ferry::p2p_send(mine, next, 0), ferry::p2p_recv(three, previous, 0)});
  expect_ints(withdrawn, {-1, -1, -1});
  EXPECT_EQ(three[1], 10 * previous + 1);
}

TEST_F(Cxx, OwnsCommunicators) {
  ferry::communicator ends = world.subgroup({0, 2});
  EXPECT_EQ(static_cast<bool>(ends), rank != 1);
  EXPECT_EQ(world.split_blocks(1).size(), 1);

  ferry::communicator reversed = world.split(0, -rank);
  EXPECT_EQ(reversed.rank(), 2 - rank);
  EXPECT_EQ(reversed.translate_rank(0, world), 2);
  ferry_comm handle = reversed.get();
  EXPECT_EQ(ferry::communicator::borrow(handle).size(), 3);
  ends = std::move(reversed);
  EXPECT_EQ(ferry_size(handle), 3);
  ends = world.dup();
  EXPECT_EQ(ferry_size(handle), -1);
  ends.set_name("copy");
  EXPECT_EQ(ends.name(), "copy");
  ends.destroy();
  EXPECT_FALSE(ends);
}

TEST_F(Cxx, ReportsAFailedCommunicator) {
  const ferry::communicator doomed = world.dup();
  doomed.monitored_barrier(60);
  world.barrier();
  if (rank == 1) doomed.abort("out of patience");
  expect_throws(FERRY_ERR_PEER_LOST, "out of patience", [&] { doomed.barrier(); });
  EXPECT_EQ(doomed.status(), FERRY_ERR_PEER_LOST);
  EXPECT_EQ(doomed.shrink().all_reduce(1, FERRY_SUM), 3);
}

TEST_F(Cxx, AnExceptionOnOneRankReleasesTheOthers) {
  session.finalize();
  expect_throws(FERRY_ERR_PEER_LOST, "exception", [&] {
    ferry::session second;
    if (rank == 1) throw ferry::error(FERRY_ERR_PEER_LOST, "the application's own exception");
    second.world().barrier();
  });
}

}  // namespace
