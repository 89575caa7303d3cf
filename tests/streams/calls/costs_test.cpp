// Counts what one warm call asks of the driver and of NCCL, prints the table of
// docs/streams.md, and fails if a count has grown.
#include "ferrys_allocations.hpp"
#include "fixture.hpp"

namespace ranks {
namespace {

// Launches are Ferry's own, and NCCL's calls are collectives or groups.
struct Counts {
  uint64_t copies, launches, memory_operations, nccl_calls;
  uint64_t forbidden = 0;  // allocations and waits

  std::array<uint64_t*, 5> each() {
    return {&copies, &launches, &memory_operations, &nccl_calls, &forbidden};
  }
};

class Costs : public StreamTest {
 protected:
  void SetUp() override {
    StreamTest::SetUp();
    if (driver_counters() == nullptr || size != 2)
      GTEST_SKIP() << "needs the stand-in, and two ranks";
  }

  static Counts now() {
    const StandinCounters& driver = *driver_counters();
    const NcclCounters* const nccl = uses_nccl() ? nccl_counters() : nullptr;
    return {driver.copies, driver.launches, driver.memory_operations,
            nccl != nullptr ? nccl->collectives + nccl->groups : 0,
            driver.allocations + driver.synchronizations + driver.context_synchronizations +
                driver.event_records};
  }

  void pin(const char* name, Counts staged, Counts with_nccl,
           const std::function<ferry_status()>& call) const {
    Counts before{}, made{};
    for (int repeat = 0; repeat < 3; ++repeat) {
      before = now();
      expect_ok(call());
      made = now();
      expect_ok(finish());
    }
    Counts allowed = uses_nccl() ? with_nccl : staged;
    for (size_t i = 0; i < made.each().size(); ++i) {
      *made.each()[i] -= *before.each()[i];
      EXPECT_LE(*made.each()[i], *allowed.each()[i]) << "count " << i << " of " << name;
    }
    if (rank != 0) return;
    std::printf("%-24s copies %lu  launches %lu  memory operations %lu  NCCL %lu\n", name,
                made.copies, made.launches, made.memory_operations, made.nccl_calls);
  }

  const Buffer in{Bytes(2 * MiB), Memory::device};
  const Buffer out{Bytes(2 * MiB), Memory::device};
};

TEST_F(Costs, OfAWarmCall) {
  constexpr size_t n = 256 * KiB;
  constexpr Counts staged = {2, 1, 1, 0};
  constexpr Counts handed_over = {0, 1, 1, 1};
  const auto sum = [&](ferry_dtype dtype) {
    return [=, this] {
      return ferry_all_reduce(queued, in.data(), out.data(), n, dtype, FERRY_SUM, nullptr);
    };
  };
  pin("all_reduce, float32", staged, handed_over, sum(FERRY_FLOAT32));
  pin("all_reduce, bfloat16", staged, {0, 2, 1, 2}, sum(FERRY_BFLOAT16));
  pin("broadcast", staged, handed_over,
      [&] { return ferry_broadcast(queued, in.data(), n, FERRY_FLOAT32, 0, nullptr); });
  pin("all_gather", staged, handed_over,
      [&] { return ferry_all_gather(queued, in.data(), out.data(), n, FERRY_FLOAT32, nullptr); });
  pin("all_to_all", staged, {1, 1, 1, 1},
      [&] { return ferry_all_to_all(queued, in.data(), out.data(), n, FERRY_FLOAT32, nullptr); });
  const std::vector batch = {byte_message(FERRY_SEND, in, right, 0),
                             byte_message(FERRY_RECV, out, left, 0)};
  pin("batch", staged, handed_over, [&] { return exchange(batch); });
}

// Pools grow to the most that has been in use at once, which depends on timing. So some may, late.
TEST_F(Costs, WarmCallsAllocateNothing) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer has its own allocator";
#endif
  const Sum sum(queued, 1000);
  const Graph graph(stream, [&] { expect_ok(sum.post()); });
  const std::vector<size_t> counts = {5, 5};
  const std::vector batch = {byte_message(FERRY_SEND, in, right, 0),
                             byte_message(FERRY_RECV, out, left, 0)};
  std::vector<uint64_t> made;
  for (int round = 0; round < 60; ++round) {
    const uint64_t before = ferrys_allocations();
    expect_ok(sum.post());
    expect_ok(ferry_all_to_allv(queued, in.data(), counts.data(), nullptr, out.data(),
                                counts.data(), nullptr, FERRY_INT32, nullptr));
    expect_ok(exchange(batch));
    graph.launch();
    expect_ok(finish());
    made.push_back(ferrys_allocations() - before);
  }
  EXPECT_GT(made.front(), 0) << "nothing is counted";
  EXPECT_GT(std::ranges::count(made, 0), 40);
}

TEST_F(Costs, AReplayCallsNeitherTheDriverNorNccl) {
  const Sum sum(queued, 1000);
  const Graph graph(stream, [&] { expect_ok(sum.post()); });
  pin("replay", {}, {}, [&] {
    graph.launch();
    return FERRY_OK;
  });
  sum.verify();
}

}  // namespace
}  // namespace ranks
