// Doing a thing many times must cost no more memory, descriptors or threads than doing it a few.
#include <ferry/inspect.h>
#include <unistd.h>

#include <algorithm>

#include "session.hpp"

namespace ranks {
namespace {

struct Holdings {
  size_t heap = heap_bytes();
  size_t shared = mapped_bytes("^[0-9a-f-]+ ...s ");
  size_t descriptors = open_descriptors();
  size_t threads = running_threads();
};

// A pool grows whenever messages arrive earlier than ever before, hence the heap's allowance.
void expect_level(const Holdings& before, size_t allowance) {
  const Holdings now;
  EXPECT_LE(now.heap, before.heap + allowance);
  EXPECT_LE(now.shared, before.shared);
  EXPECT_LE(now.descriptors, before.descriptors);
  // A thread that has been joined stays listed for a moment.
  for (int i = 0; i < 500 && running_threads() > before.threads; ++i) usleep(10'000);
  EXPECT_LE(running_threads(), before.threads);
}

TEST(Endurance, FiftyStartsInOneMpiRun) {
  const auto cycle = [](uint64_t seed) {
    const Session session;
    ferry_comm left_to_finalize = nullptr;
    expect_ok(ferry_comm_dup(session.world, &left_to_finalize));
    check_nonblocking(left_to_finalize, {.kind = Kind::all_to_all, .count = 80'000, .seed = seed});
    // Never received: the next cycle must neither see it nor pay for it.
    expect_ok(
        ferry_send(session.world, &seed, 1, FERRY_UINT64, (session.rank + 1) % session.size, 1));
    session.pass_round(100, static_cast<int>(seed));
  };
  for (uint64_t seed = 0; seed < 5; ++seed) cycle(seed);
  const Holdings before;
  for (uint64_t seed = 5; seed < 50; ++seed) cycle(seed);
  expect_level(before, 256 * KiB);
}

TEST(Endurance, TenThousandCommunicatorsComeAndGo) {
  const Session session;
  const auto cycle = [&](int32_t number) {
    ferry_comm child = nullptr;
    int32_t sum = number;
    expect_ok(ferry_comm_split(session.world, session.rank == number % session.size, -session.rank,
                               &child));
    expect_ok(ferry_all_reduce(child, &sum, &sum, 1, FERRY_INT32, FERRY_SUM, nullptr));
    ASSERT_EQ(sum, number * (session.rank == number % session.size ? 1 : session.size - 1));
    expect_ok(ferry_comm_destroy(child));
  };
  session.exercise();
  for (int32_t number = 0; number < 100; ++number) cycle(number);
  const Holdings before;
  for (int32_t number = 100; number < 10'000 && !HasFailure(); ++number) cycle(number);
  expect_level(before, 256 * KiB);
}

TEST(Endurance, ThousandsOfCommunicatorsAreBusyAtOnce) {
  constexpr size_t many = 2000;
  const Session session;
  session.exercise();
  const Holdings before;
  std::vector<ferry_comm> children(many);
  for (ferry_comm& child : children) expect_ok(ferry_comm_dup(session.world, &child));
  std::vector<uint64_t> sums(many);
  std::vector<ferry_request> requests(many);
  for (size_t step = 0; step < many; ++step) {
    const size_t i = session.rank % 2 == 0 ? step : many - 1 - step;
    sums[i] = i + static_cast<size_t>(session.rank);
    expect_ok(ferry_all_reduce(children[i], &sums[i], &sums[i], 1, FERRY_UINT64, FERRY_SUM,
                               &requests[i]));
  }
  expect_ok(ferry_wait_all(requests.data(), many));
  const auto n = static_cast<size_t>(session.size);
  for (size_t i = 0; i < many; ++i) ASSERT_EQ(sums[i], n * i + n * (n - 1) / 2);
  expect_level(before, many * 16 * KiB);
}

// Senders block, so nothing but Ferry holds them back. The reader is inside Ferry, and takes
// nothing.
void flood_a_slow_reader(size_t bytes, int messages) {
  const Setting limit("FERRY_EARLY_LIMIT", "256K");
  const Session session;
  session.exercise();
  for (int i = 0; i < messages && session.rank != 0; ++i) {
    expect_ok(
        ferry_send(session.world, pattern(bytes, session.rank, i).data(), bytes, FERRY_BYTE, 0, i));
  }
  if (session.rank != 0) return;

  const size_t before = heap_bytes();
  for (int i = 0; i < messages; ++i) {
    if (i % (messages / 2) == 0) {
      ferry_request idle = nullptr;
      int flag = 0;
      expect_ok(ferry_irecv(session.world, nullptr, 0, FERRY_BYTE, 1, messages, nullptr, &idle));
      expect_ok(ferry_wait_for(&idle, 0.2, &flag));
      expect_ok(ferry_cancel(&idle, &flag));
      // What is held, what is kept for reuse, and a transport's own buffers.
      EXPECT_LE(heap_bytes(), before + 2 * MiB);
    }
    for (int source = 1; source < session.size; ++source) {
      Bytes message(bytes);
      ferry_message got{};
      expect_ok(ferry_recv(session.world, message.data(), bytes, FERRY_BYTE, source, FERRY_ANY_TAG,
                           &got));
      expect_message(got, source, i, bytes);
      ASSERT_TRUE(message == pattern(bytes, source, i)) << "message " << i << " of rank " << source;
    }
  }
}

TEST(Endurance, AFloodOfPayloadsIsHeldBack) { flood_a_slow_reader(6000, 2000); }

TEST(Endurance, AFloodOfEmptyMessagesIsHeldBack) { flood_a_slow_reader(0, 50'000); }

// The stand-in driver maps each allocation, and the kernel hands freed addresses out again.
TEST(StandInDriver, FiveHundredBuffersLeaveDeviceMemoryLevel) {
  const Session session;
  const auto in_use = [] { return mapped_bytes("stand-in GPU"); };
  const auto pass = [&](int round) {
    const size_t bytes = size_t{40'000} << mix(static_cast<uint64_t>(round)) % 4;
    session.pass_round(bytes, round, Memory::device);
  };
  for (int round = 0; round < 100; ++round) pass(round);
  const size_t before = in_use();
  EXPECT_GT(before + messages_by("ucx-cuda"), 0U) << "the stand-in's mappings have another name";
  for (int round = 100; round < 500; ++round) pass(round);
  EXPECT_LE(in_use(), before + 8 * MiB);  // pinned buffers; the rounds allocated over 100 MiB
}

}  // namespace
}  // namespace ranks
