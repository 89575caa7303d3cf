// Each path for host memory, state by state.
#include <sys/mman.h>

#include "job.hpp"

namespace ferry::test {
namespace {

// Rank 0 sends to rank 1, which has posted its receive and not yet polled.
struct OneMessage {
  OneMessage(Job& job, size_t bytes)
      : out(pattern(bytes, bytes)),
        in(bytes),
        receive(job[1].receive(in, {0})),
        send(job[0].send(out, {1})) {}
  void expect_delivered() const {
    EXPECT_EQ(send.outcome, Outcome::delivered);
    EXPECT_EQ(receive.outcome, Outcome::delivered);
    EXPECT_TRUE(in == out);
  }

  const Data out;
  Data in;
  Receive& receive;
  Send& send;
};

Settings with_single_copy(Choice choice) {
  Settings settings = default_settings();
  settings.single_copy = choice;
  return settings;
}

TEST(EagerPath, EndsAsItIsPosted) {
  for (const Placement placement : {Placement::apart, Placement::on_one_node}) {
    Job job(2, placement);
    const OneMessage message(job, 3000);
    EXPECT_EQ(message.send.outcome, Outcome::delivered);
    job.run();
    message.expect_delivered();
  }
}

TEST(EagerPath, KeepsTheOrderOnAFullLink) {
  Job job(2);
  job[0].network.room = 1;
  const OneMessage first(job, 3000);
  const OneMessage second(job, 8);
  EXPECT_EQ(first.send.state, State::sending_eagerly);
  EXPECT_EQ(second.send.state, State::queued);
  job[0].network.room = SIZE_MAX;
  job.run();
  first.expect_delivered();
  second.expect_delivered();
}

TEST(StreamPath, WaitsForTheReceiverAndThenSendsFragments) {
  Job job(2, Placement::on_one_node, with_single_copy(Choice::off));
  const OneMessage message(job, MiB + 5);
  EXPECT_EQ(message.send.state, State::announced);
  job[1].poll();
  EXPECT_EQ(message.receive.state, State::storing);
  job[0].poll();
  EXPECT_EQ(message.send.state, State::streaming);
  job.run();
  message.expect_delivered();
  EXPECT_EQ(job[1].messages_by(FERRY_PATH_SHM), 1U);
}

TEST(LocalPath, CopiesALongMessageToTheSameRank) {
  Job job(1);
  const Data out = pattern(9 * MiB, 1);
  Data in(out.size());
  const Send& send = job[0].send(out, {0});
  const Receive& receive = job[0].receive(in, {0});
  job[0].poll();
  EXPECT_EQ(receive.state, State::copying_locally);
  job.run();
  EXPECT_EQ(send.outcome, Outcome::delivered);
  EXPECT_TRUE(in == out);
}

TEST(DirectPath, TheNetworkFetchesAnOffer) {
  Job job(2);
  const OneMessage message(job, 100'000);
  job[1].poll();
  EXPECT_EQ(message.receive.state, State::fetching);
  job.run();
  message.expect_delivered();
  EXPECT_EQ(job[0].network.sent, std::vector{Kind::offer});
}

TEST(DirectPath, AFailedFetchNeverCountsAsDelivered) {
  Job job(2);
  job[1].network.fails_fetches = true;
  const OneMessage message(job, 100'000);
  job.run();
  EXPECT_EQ(message.send.outcome, Outcome::aborted);
  EXPECT_EQ(message.receive.outcome, Outcome::aborted);
}

TEST(DirectPath, AnAbortedOfferHoldsItsBufferUntilTheNetworkLetsGo) {
  Job job(2);
  const Data out = pattern(100'000, 1);
  job[0].send(out, {1});
  job[0].health.failures.abort(*job[0].world, "");
  EXPECT_FALSE(job[0].world->settled());
  job.run();
  EXPECT_TRUE(job[0].world->settled());
}

TEST(AnyPath, AMessageTooLongForItsReceiveWritesNothingAndReleasesItsSender) {
  for (const Placement placement : {Placement::apart, Placement::on_one_node}) {
    for (const size_t bytes : {size_t{9}, size_t{3000}, MiB}) {
      Job job(2, placement);
      const Data out = pattern(bytes, 1);
      Data in(8);
      const Receive& receive = job[1].receive(in, {0});
      const Send& send = job[0].send(out, {1});
      job.run();
      EXPECT_EQ(receive.outcome, Outcome::truncated);
      EXPECT_EQ(send.outcome, Outcome::delivered);
      EXPECT_EQ(in, Data(8));
    }
  }
}

class SingleCopyPath : public testing::Test {
 protected:
  void SetUp() override {
    if (!job[0].messenger.links.can_use(FERRY_PATH_CMA))
      GTEST_SKIP() << "the kernel refuses copies between processes";
  }
  // Makes the kernel refuse to read the payload's first whole page, or allow it again.
  static void hide(const Data& payload, bool hidden) {
    const auto page = static_cast<size_t>(getpagesize());
    auto* first =
        reinterpret_cast<void*>(round_up(reinterpret_cast<uintptr_t>(payload.data()), page));
    ASSERT_EQ(mprotect(first, page, hidden ? PROT_NONE : PROT_READ | PROT_WRITE), 0);
  }

  Job job{2, Placement::on_one_node, with_single_copy(Choice::on)};
};

TEST_F(SingleCopyPath, EachSideCopiesAShare) {
  const OneMessage message(job, MiB);
  job[1].poll();
  EXPECT_EQ(message.receive.state, State::awaiting_write);
  job[0].poll();
  EXPECT_EQ(message.send.outcome, Outcome::delivered);
  job.run();
  message.expect_delivered();
  EXPECT_EQ(job[0].messages_by(FERRY_PATH_CMA), 1U);
}

TEST_F(SingleCopyPath, TheWriterMayFinishFirst) {
  const OneMessage message(job, 34 * MiB);
  job[1].poll();
  EXPECT_EQ(message.receive.state, State::reading_while_written);
  while (job[0].poll()) continue;
  EXPECT_EQ(message.send.state, State::announced);
  job[1].poll();
  EXPECT_EQ(message.receive.state, State::reading);
  job.run();
  message.expect_delivered();
}

TEST_F(SingleCopyPath, ARefusedWriteFallsBackToAStream) {
  for (const size_t bytes : {MiB, 34 * MiB}) {  // after the read, and during it
    Job fresh(2, Placement::on_one_node, with_single_copy(Choice::on));
    const OneMessage message(fresh, bytes);
    fresh[1].poll();
    fresh[0].link_to(1).process->stop_copies();
    fresh[0].poll();
    EXPECT_EQ(message.send.state, State::write_refused);
    fresh.run();
    message.expect_delivered();
    EXPECT_TRUE(fresh[1].link_to(0).refuses_to_write);
  }
}

TEST_F(SingleCopyPath, ARefusedReadFallsBackToAStreamOnceTheWriteIsOver) {
  const OneMessage message(job, MiB);
  hide(message.out, true);
  job[1].poll();
  hide(message.out, false);
  EXPECT_EQ(message.receive.state, State::read_refused);
  job.run();
  message.expect_delivered();
  EXPECT_EQ(job[1].messages_by(FERRY_PATH_SHM), 1U);
}

TEST_F(SingleCopyPath, AnAbortedBufferIsExposedUntilThePeerAcknowledges) {
  const OneMessage message(job, MiB);
  job[1].poll();
  job[1].health.failures.fail(*job[1].world, {FERRY_ERR_TIMEOUT, "late"}, Tell::nobody);
  EXPECT_EQ(message.receive.outcome, Outcome::aborted);
  EXPECT_FALSE(job[1].world->settled());
  job.run();
  EXPECT_TRUE(job[1].world->settled());
}

}  // namespace
}  // namespace ferry::test
