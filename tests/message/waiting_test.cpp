// Waiting for any of several requests, which looks at them only when one may have ended.
#include "comm/lone_transfers.hpp"
#include "job.hpp"

namespace ferry::test {
namespace {

// Rank 0 waits for one receive from rank 1. The progress hook stands in for another thread.
class AwaitAny : public testing::Test {
 protected:
  // Runs `event` once, in the middle of the wait.
  void wait_during(std::function<void()> event) {
    event_ = std::move(event);
    const Locked locked(lock_);
    Request* const request = &engine.requests().open(channel_, Request::Kind::transfers);
    const ferry_p2p operation{FERRY_RECV, in.data(), in.size(), FERRY_BYTE, 1,
                              0,          nullptr,   nullptr,   {}};
    channel_.start_lone_transfer(*request, add_receive(*request, world, operation, false));
    EXPECT_EQ(await_any(engine, {&request, 1}), 0U);
    engine.requests().discard(*request);
  }

 private:
  static void hook(void* argument) {
    auto& test = *static_cast<AwaitAny*>(argument);
    if (++test.hook_calls == 1) test.event_();
  }

  std::function<void()> event_;
  Lock lock_;
  Tuning tuning_;

 protected:
  Job job{2};
  Context& world = *job[0].world;
  Engine engine{lock_, job[0].messenger, job[0].gpus, tuning_, {hook, this}};
  Data in = Data(8);
  int hook_calls = 0;

 private:
  Channel channel_{engine.resources(), world, 5s};
};

// UCX reports some errors from a poll in which nothing has moved.
TEST_F(AwaitAny, SeesAFailureAfterWhichNothingMoves) {
  wait_during([&] {
    engine.health().failures.fail(world, {FERRY_ERR_PEER_LOST, "lost"}, Tell::nobody);
  });
  EXPECT_EQ(hook_calls, 1);
}

// As the health check does with the last messages of a neighbour that has exited.
TEST_F(AwaitAny, SeesAMessageThatWasTakenInOutsideAStep) {
  const Data out = pattern(in.size(), 1);
  wait_during([&] {
    job[1].send(out, {0});
    job[0].messenger.sweep();
  });
  EXPECT_EQ(job[0].network.count_sent(Kind::query), 0U) << "it has waited for its deadline";
  EXPECT_EQ(in, out);
}

}  // namespace
}  // namespace ferry::test
