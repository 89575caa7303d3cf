// Calls that disagree, ranks that are late and ranks that die.
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "job.hpp"

namespace ranks {
namespace {

// "rank 1 passed 1001 float32, rank 0 passed 1000", where either rank may come first.
std::string either_order(const std::string& verb, const std::string& odd, const std::string& usual,
                         const std::string& unit = "") {
  const std::string one = "rank 1 " + verb + " " + odd;
  const std::string other = "rank [02] " + verb + " " + usual;
  return "(" + one + unit + ", " + other + "\\b|" + other + unit + ", " + one + "\\b)";
}

DECLARE_JOB("Mismatch", .ranks = 3, .transports = "auto,ucx,mpi");

// Rank 1's call differs. Each mismatch spoils a fresh communicator and must spare the world.
class Mismatch : public testing::Test {
 protected:
  // A rank that had all it needed may get OK, and learns of the mismatch at a later call.
  void conclude(ferry_status status, bool must_fail, const std::string& text, Where where = {}) {
    if (must_fail && status == FERRY_OK) report_failure("got FERRY_OK without the data", where);
    for (int i = 0; i < 1000 && status == FERRY_OK; ++i) status = ferry_barrier(comm, nullptr);
    expect_error(status, FERRY_ERR_MISMATCH, text, where);
    expect_failed_for_good(comm, FERRY_ERR_MISMATCH, text, where);
    check_blocking(job.world, {.count = 50'000}, where);
    comm = job.duplicate();
  }

  // If the call gives OK, its output must be right.
  ferry_status attempt(const Call& call) const {
    Collective collective(comm, call);
    const ferry_status status = collective.post(nullptr);
    if (status == FERRY_OK) collective.verify(status);
    return status;
  }

  ferry_status all_reduce(size_t count, ferry_dtype dtype, ferry_op op) const {
    const Buffer in(Bytes(count * 4));
    const Buffer out(blank(count * 4));
    const ferry_status status =
        ferry_all_reduce(comm, in.data(), out.data(), count, dtype, op, nullptr);
    out.expect(out.read());  // the guards
    return status;
  }

  // Two ranks can find a mismatch while the third is in the call before, which then fails too.
  static void meet_on(ferry_comm other) { expect_ok(ferry_barrier(other, nullptr)); }

  const Job job;
  const bool odd = job.rank == 1;
  ferry_comm comm = job.duplicate();
};

TEST_F(Mismatch, TheTextShowsBothCalls) {
  for (int call = 2; call < 7; ++call) expect_ok(ferry_barrier(job.world, nullptr));
  meet_on(comm);
  comm = job.world;  // whose first call made the duplicate
  expect_error(all_reduce(odd ? 1001 : 1000, FERRY_FLOAT32, FERRY_SUM), FERRY_ERR_MISMATCH,
               "all_reduce #7 on \"world\": " + either_order("passed", "1001", "1000", " float32"));
}

// Everyone names another rank as the root, so no message is sent at all.
TEST_F(Mismatch, IsFoundByRanksThatOnlyPoll) {
  int32_t value = 0;
  ferry_request request = nullptr;
  ferry_status status = ferry_broadcast(comm, &value, 1, FERRY_INT32, (job.rank + 1) % 3, &request);
  for (int done = 0; status == FERRY_OK && done == 0;) status = ferry_test(&request, &done);
  conclude(status, true, "broadcast #1 .* passed root");
}

TEST_F(Mismatch, Counts) {
  for (const size_t count : {size_t{0}, size_t{9}, 4 * MiB}) {
    conclude(all_reduce(odd ? count : 8, FERRY_FLOAT32, FERRY_SUM), true,
             "all_reduce #1 .*" + either_order("passed", std::to_string(count), "8", " float32"));
  }
  conclude(all_reduce(odd ? 8 : 4 * MiB, FERRY_FLOAT32, FERRY_SUM), true,
           either_order("passed", "8", "4194304", " float32"));
}

// Both calls are ones that every rank has made before, and they move equally many bytes.
TEST_F(Mismatch, BetweenFamiliarCalls) {
  for (int time = 0; time < 6; ++time) {
    expect_ok(all_reduce(8, FERRY_FLOAT32, time % 2 == 0 ? FERRY_SUM : FERRY_MAX));
  }
  meet_on(job.world);
  if (odd) usleep(20'000);  // so that it finds the others' messages waiting
  conclude(all_reduce(8, FERRY_FLOAT32, odd ? FERRY_SUM : FERRY_MAX), true, "all_reduce #7 .*sum");
}

TEST_F(Mismatch, CountsInEveryEvenCollective) {
  for (const Traits& traits : all_collectives) {
    if (traits.uneven) continue;
    SCOPED_TRACE(traits.name);
    for (const size_t count : {size_t{7}, size_t{300'000}}) {
      conclude(
          attempt({.kind = traits.kind, .count = odd ? count : 8}), false,
          traits.name + (" #1 .*" + either_order("passed", std::to_string(count), "8", " int32")));
    }
  }
}

TEST_F(Mismatch, TypesOperatorsAndScales) {
  conclude(all_reduce(100, odd ? FERRY_INT32 : FERRY_FLOAT32, FERRY_SUM), true,
           either_order("passed", "100 int32", "100 float32"));
  conclude(all_reduce(100, FERRY_FLOAT32, odd ? FERRY_MAX : FERRY_SUM), true,
           either_order("passed operator", "max", "sum"));
  ferry_op scaled = 0;
  expect_ok(ferry_op_scaled_sum(odd ? 0.5 : 0.25, &scaled));
  conclude(all_reduce(100, FERRY_FLOAT32, scaled), true, "scale");
}

TEST_F(Mismatch, IsNotRaisedByTwoHandlesOfOneScale) {
  ferry_op scaled = 0;
  for (int i = 0; i <= job.rank; ++i) expect_ok(ferry_op_scaled_sum(0.5, &scaled));
  expect_ok(all_reduce(100, FERRY_FLOAT32, scaled));
}

TEST_F(Mismatch, Roots) {
  for (const Traits& traits : all_collectives) {
    if (traits.root == Root::none) continue;
    SCOPED_TRACE(traits.name);
    for (const int root : {1, 2}) {
      conclude(attempt({.kind = traits.kind, .root = odd ? root : 0}), false,
               either_order("passed root", std::to_string(root), "0"));
    }
  }
}

TEST_F(Mismatch, Operations) {
  const Call first = {.kind = odd ? Kind::broadcast : Kind::all_reduce, .root = 1};
  const Call second = {.kind = odd ? Kind::all_reduce : Kind::broadcast, .root = 1};
  const ferry_status status = attempt(first);
  conclude(status == FERRY_OK ? attempt(second) : status, true,
           "#1 .*" + either_order("called", "broadcast of 100 int32", "all_reduce of 100 int32"));
  conclude(odd ? ferry_barrier(comm, nullptr) : attempt({.kind = Kind::all_gather}), true,
           either_order("called", "barrier", "all_gather of 100 int32"));
}

TEST_F(Mismatch, OnePairsSizes) {
  const Buffer in(pattern(3 * MiB, job.rank));
  const Buffer out(blank(3 * MiB));
  const auto counts = [](size_t first, size_t second) {
    return std::vector<size_t>{first, second, 4};
  };
  // Rank 1 sends `sent` to rank 0, which expects `awaited`.
  for (const auto& [sent, awaited] :
       {std::pair<size_t, size_t>{5, 4}, {3, 4}, {0, 4}, {4, 0}, {MiB, 4}, {4, MiB}}) {
    const std::string text =
        either_order("passed", std::to_string(sent), std::to_string(awaited), " byte");
    const std::vector<size_t> in_counts = counts(odd ? sent : 4, 4);
    const std::vector<size_t> out_counts = counts(4, job.rank == 0 ? awaited : 4);
    conclude(ferry_all_to_allv(comm, in.data(), in_counts.data(), nullptr, out.data(),
                               out_counts.data(), nullptr, FERRY_BYTE, nullptr),
             job.rank == 0, text);
    conclude(ferry_gatherv(comm, in.data(), in_counts[0], out.data(), out_counts.data(), nullptr,
                           FERRY_BYTE, 0, nullptr),
             job.rank == 0, text);
    conclude(ferry_scatterv(comm, in.data(), in_counts.data(), nullptr, out.data(), out_counts[1],
                            FERRY_BYTE, 1, nullptr),
             job.rank == 0, text);
  }
  // The same total, shared out differently.
  const std::vector<size_t> shares = odd ? counts(3, 5) : counts(4, 4);
  const size_t own = shares[static_cast<size_t>(job.rank)];
  conclude(ferry_all_gatherv(comm, in.data(), own, out.data(), shares.data(), nullptr, FERRY_BYTE,
                             nullptr),
           true, "counts");
  conclude(ferry_reduce_scatterv(comm, in.data(), shares.data(), nullptr, out.data(), own,
                                 FERRY_BYTE, FERRY_BOR, nullptr),
           true, "counts");
}

TEST_F(Mismatch, TypesOfAMessage) {
  for (const size_t count : {size_t{4}, MiB}) {
    const Buffer buffer(blank(count * 4));
    ferry_status status = FERRY_OK;
    if (odd) status = ferry_send(comm, buffer.data(), count, FERRY_INT32, 0, 0);
    if (job.rank == 0)
      status = ferry_recv(comm, buffer.data(), count, FERRY_FLOAT32, 1, 0, nullptr);
    conclude(status, job.rank == 0, "\\bint32.*float32|float32.*\\bint32");
  }
}

TEST_F(Mismatch, EndsTheRequestsThatAreOutstanding) {
  int32_t never_sent = 0;
  ferry_request receive = nullptr;
  expect_ok(ferry_irecv(comm, &never_sent, 1, FERRY_INT32, FERRY_ANY_SOURCE, 0, nullptr, &receive));
  meet_on(job.world);
  const ferry_status status = all_reduce(odd ? 2 : 1, FERRY_INT32, FERRY_SUM);
  expect_error(ferry_wait(&receive), FERRY_ERR_MISMATCH, "all_reduce #1");
  EXPECT_EQ(receive, nullptr);
  conclude(status, true, "all_reduce #1");
}

DECLARE_JOB("Timeout", .ranks = 4, .loses_ranks = true);

class Timeout : public testing::Test {
 protected:
  static void SetUpTestSuite() { setenv("FERRY_TIMEOUT", "2", 1); }

  ferry_status all_reduce() const {
    int32_t value = 1;
    return ferry_all_reduce(comm, &value, &value, 1, FERRY_INT32, FERRY_SUM, nullptr);
  }

  // Rank 2 stays outside Ferry until all the others have given up on it.
  void wait_for_the_others_to_give_up() const {
    if (job.rank != 2) return signals.raise(std::to_string(job.rank));
    for (const char* other : {"0", "1", "3"}) EXPECT_TRUE(signals.await(other));
  }

  const Job job;
  const Signals signals{job.world};
  ferry_comm comm = job.duplicate();
};

TEST_F(Timeout, NamesOnlyTheStraggler) {
  const std::string text = "all_reduce #7 .*rank 2\\b";
  for (int call = 1; call < 7; ++call) expect_ok(all_reduce());
  if (job.rank != 2) {
    expect_error(all_reduce(), FERRY_ERR_TIMEOUT, text);
    EXPECT_FALSE(matches(ferry_last_error(), "ranks? [013]|2, |2 and")) << ferry_last_error();
  }
  wait_for_the_others_to_give_up();
  if (job.rank == 2) {
    // The news may still be on its way, and a collective could overtake it.
    expect_error(ferry_probe(comm, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG, nullptr),
                 FERRY_ERR_TIMEOUT, text);
  }
  expect_failed_for_good(comm, FERRY_ERR_TIMEOUT, text);
}

TEST_F(Timeout, OfAReceiveNamesThePeer) {
  int32_t value = 0;
  if (job.rank != 2) {
    expect_error(ferry_recv(comm, &value, 1, FERRY_INT32, 2, 0, nullptr), FERRY_ERR_TIMEOUT,
                 "rank 2\\b");
  }
  wait_for_the_others_to_give_up();
}

void die_if_rank(const Job& job, int victim) {
  if (job.rank != victim) return;
  give_verdict(!testing::Test::HasFailure());
  std::raise(SIGKILL);
}

// The deadline is a minute away, so only noticing the death gives PEER_LOST.
void lose_a_rank_between_collectives(int victim, size_t count) {
  const Job job;
  ferry_comm comm = job.duplicate();
  ferry_comm survivors = nullptr;
  expect_ok(ferry_comm_split(job.world, job.rank == victim, 0, &survivors));
  const std::string text = "rank " + std::to_string(victim) + "\\b";
  check_blocking(comm, {.count = count});
  // Once the victim has heard from all, they have finished every earlier call.
  Bytes ready(4);
  const uint8_t mine = 1;
  ferry_status status = ferry_gather(comm, &mine, ready.data(), 1, FERRY_BYTE, victim, nullptr);
  die_if_rank(job, victim);

  Collective collective(comm, {.count = count});
  if (status == FERRY_OK) status = collective.post(nullptr);
  expect_error(status, FERRY_ERR_PEER_LOST, text);
  expect_failed_for_good(comm, FERRY_ERR_PEER_LOST, text);
  check_blocking(survivors, {.count = count});
}

DECLARE_JOB("Lost", .ranks = 4, .loses_ranks = true);

TEST(Lost, TheLastRank) { lose_a_rank_between_collectives(3, 1); }

TEST(Lost, RankZeroAmongLargeMessages) { lose_a_rank_between_collectives(0, MiB); }

DECLARE_JOB("Lost.ASurvivorThatHasFinalizedSpoilsNothing", .ranks = 3, .loses_ranks = true);
TEST(Lost, ASurvivorThatHasFinalizedSpoilsNothing) {
  const Job job;
  ferry_comm survivors = nullptr;
  expect_ok(ferry_comm_split(job.world, job.rank == 2, 0, &survivors));
  std::array<int32_t, 3> pids{};
  const int32_t pid = getpid();
  expect_ok(ferry_all_gather(job.world, &pid, pids.data(), 1, FERRY_INT32, nullptr));
  std::array<int32_t, 3> ignored{};
  (void)ferry_gather(job.world, &pid, ignored.data(), 1, FERRY_INT32, 2, nullptr);
  die_if_rank(job, 2);
  expect_error(ferry_barrier(job.world, nullptr), FERRY_ERR_PEER_LOST, "rank 2\\b");

  if (job.rank == 1) {
    while (kill(pids[0], 0) == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::this_thread::sleep_for(std::chrono::milliseconds(300));  // for Ferry to notice too
  }
  int32_t value = job.rank == 0 ? 42 : 0;
  expect_ok(ferry_broadcast(survivors, &value, 1, FERRY_INT32, 0, nullptr));
  EXPECT_EQ(value, 42);
}

DECLARE_JOB("Lost.TheReceiverOfALargeMessage", .ranks = 2, .loses_ranks = true);
TEST(Lost, TheReceiverOfALargeMessage) {
  const Job job;
  const Buffer message(pattern(8 * MiB, job.rank));
  ferry_message got{};
  if (job.rank == 1) expect_ok(ferry_probe(job.world, FERRY_BYTE, 0, 0, &got));
  die_if_rank(job, 1);
  expect_error(ferry_send(job.world, message.data(), message.size(), FERRY_BYTE, 1, 0),
               FERRY_ERR_PEER_LOST, "rank 1\\b");
}

}  // namespace
}  // namespace ranks
