// Calls that are captured once and replayed, and the reducer.
#include <ferry/reducer.h>

#include <deque>

#include "fixture.hpp"

namespace ranks {
namespace {

using Captured = StreamTest;

TEST_F(Captured, EveryCollectiveInOneGraph) {
  std::deque<Collective> collectives;
  for (const Call& call : of_every_kind({.count = 2001, .root = last, .offsets = Offsets::gapped}))
    collectives.emplace_back(queued, call);
  const Graph graph(stream, [&] {
    for (Collective& collective : collectives) expect_ok(collective.post(nullptr));
    expect_ok(ferry_barrier(queued, nullptr));
  });
  for (int replay = 0; replay < 3; ++replay) graph.launch();
  const ferry_status status = finish();
  for (const Collective& collective : collectives) collective.verify(status);
}

TEST_F(Captured, EachReplayReadsItsInputAnew) {
  for (const size_t count : {size_t{5}, 5 * MiB / 4}) {
    const Sum sum(queued, count);
    const Graph graph(stream, [&] { expect_ok(sum.post()); });
    expect_ok(finish());
    sum.out.expect(blank(4 * count));
    for (uint64_t round = 1; round < 4; ++round) {
      stream.write(sum.in, sum.input(round));
      graph.launch();
      expect_ok(finish());
      sum.verify(round);
    }
  }
}

TEST_F(Captured, GraphsAndQueuedCallsTakeTurns) {
  const Sum first(queued, 100), second(queued, 9000), plain(queued, 700);
  const Graph one(stream, [&] { expect_ok(first.post()); });
  const Graph two(stream, [&] { expect_ok(second.post()); });
  for (uint64_t turn = 0; turn < 60; ++turn) {
    if (mix(turn) % 3 == 0) expect_ok(plain.post());
    (mix(turn, 1) % 2 == 0 ? one : two).launch();
  }
  expect_ok(finish());
  for (const Sum* sum : {&first, &second, &plain}) sum->verify();
}

TEST_F(Captured, AGraphRunsOnAnotherStreamAndMayBeDestroyedOnceLaunched) {
  const Stream other;
  const Sum sum(queued, 1000);
  {
    const Hold hold(other);
    Graph(stream, [&] { expect_ok(sum.post()); }).launch_on(other);
  }
  other.synchronize();
  sum.verify();
}

TEST_F(Captured, ARequestIsRefused) {
  const Sum sum(queued, 10);
  const Graph graph(stream, [&] {
    ferry_request request = nullptr;
    expect_error(sum.post(&request), FERRY_ERR_INVALID, "request must be NULL.*captured");
    expect_ok(sum.post());
  });
  graph.launch();
  expect_ok(finish());
  sum.verify();
}

TEST_F(Captured, WhatAGraphHeldServesLaterOnes) {
  StandinCounters* const counters = driver_counters();
  if (counters == nullptr) GTEST_SKIP() << "needs the stand-in's counters";
  const Sum sum(queued, 1000);
  const uint64_t before = counters->allocations;
  constexpr uint64_t graphs = 40;
  for (uint64_t i = 0; i < graphs; ++i) {
    Graph(stream, [&] { expect_ok(sum.post()); }).launch();
    expect_ok(finish());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // it is let go in the background
  }
  EXPECT_LT(counters->allocations - before, graphs);
}

TEST_F(Captured, AReplayAfterTheCommunicatorsEndSpoilsItsOutput) {
  const Sum sum(queued, 1000);
  const Graph graph(stream, [&] { expect_ok(sum.post()); });
  graph.launch();
  expect_ok(finish());
  barrier();
  expect_ok(ferry_comm_destroy(std::exchange(queued, nullptr)));
  graph.launch();
  stream.synchronize();
  sum.out.expect(spoiled(4000));
}

class QueuedReducer : public StreamTest {
 protected:
  QueuedReducer() {
    for (const size_t count : {size_t{3}, 300 * KiB, size_t{1000}, size_t{77}, 100 * KiB})
      tensors.push_back(
          {gradients_.emplace_back(blank(4 * count)).data(), count, FERRY_FLOAT32, 0, {}, {}, 0});
  }

  ferry_status create(ferry_reducer_options options, ferry_reducer& reducer) const {
    options.size = sizeof options;
    options.first_bucket_bytes = options.bucket_bytes = 256 * KiB;
    return ferry_reducer_create(queued, tensors.data(), tensors.size(), &options, &reducer);
  }

  void step(ferry_reducer reducer) const {
    expect_ok(ferry_reducer_begin(reducer));
    for (size_t i = tensors.size(); i > 0; --i) expect_ok(ferry_reducer_mark_ready(reducer, i - 1));
    expect_ok(ferry_reducer_finish(reducer));
  }

  // Small whole numbers, whose average is exact in every type: the ranks' offsets cancel.
  Bytes values(size_t index, uint64_t round, int offset) const {
    std::vector<double> all(tensors[index].count);
    for (size_t i = 0; i < all.size(); ++i)
      all[i] = static_cast<int>(mix(i, index, round) % 40) + offset;
    return encode_reals(FERRY_FLOAT32, all);
  }

  void check_step(uint64_t round, const std::function<void()>& queue_step, Where where = {}) const {
    for (size_t i = 0; i < tensors.size(); ++i)
      stream.write(gradients_[i], values(i, round, 2 * rank - last));
    queue_step();
    stream.synchronize();
    for (size_t i = 0; i < tensors.size(); ++i) gradients_[i].expect(values(i, round, 0), where);
  }

  std::vector<ferry_tensor> tensors;

 private:
  std::deque<Buffer> gradients_;
};

TEST_F(QueuedReducer, StepsAreQueuedAndCaptured) {
  for (const ferry_hook hook : {FERRY_HOOK_ALL_REDUCE, FERRY_HOOK_BF16_COMPRESS}) {
    ferry_reducer_options options{};
    options.hook = hook;
    ferry_reducer reducer = nullptr;
    ASSERT_TRUE(expect_ok(create(options, reducer)));
    check_step(0, [&] { step(reducer); });
    check_step(1, [&] {
      const Hold hold(stream);
      step(reducer);
    });
    const Graph graph(stream, [&] { step(reducer); });
    for (uint64_t round = 2; round < 4; ++round) check_step(round, [&] { graph.launch(); });
    barrier();
    expect_ok(ferry_reducer_destroy(reducer));
  }
}

TEST_F(QueuedReducer, OptionsThatWaitOnTheHostAreRefused) {
  ferry_reducer_options options{};
  options.unused = FERRY_UNUSED_ADDS_ZERO;
  ferry_reducer reducer = nullptr;
  expect_error(create(options, reducer), FERRY_ERR_UNSUPPORTED, "unused.*stream communicator");
}

}  // namespace
}  // namespace ranks
