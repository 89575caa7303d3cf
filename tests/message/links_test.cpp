// Links, credit and control messages.
#include <random>

#include "job.hpp"

namespace ferry::test {
namespace {

size_t count_busy(Rank& rank) {
  size_t count = 0;
  for ([[maybe_unused]] const Peer& peer : rank.messenger.links.busy_peers) ++count;
  return count;
}

TEST(Links, OpenOnFirstUse) {
  Job job(4);
  EXPECT_EQ(job[0].messenger.links.find(2), nullptr);
  job[0].send({}, {2});
  EXPECT_NE(job[0].messenger.links.find(2), nullptr);
  EXPECT_EQ(job[0].network.connected, std::set{2});
}

TEST(Links, OnlyPeersWithSomethingGoingOnArePolled) {
  Job job(5, Placement::on_one_node);
  Data in(8);
  const Data out = pattern(8, 1);
  job[1].send(out, {0});
  job[0].receive(in, {3});
  EXPECT_EQ(count_busy(job[0]), 1U);
  EXPECT_FALSE(job[0].messenger.poll());
  EXPECT_EQ(job[0].link_to(1).messages_received, 0U);

  job[3].send(out, {0});
  EXPECT_TRUE(job[0].messenger.poll());
  EXPECT_EQ(in, out);
  EXPECT_EQ(count_busy(job[0]), 0U);
  EXPECT_FALSE(job[0].messenger.busy());
}

// What rank 0 may have to hold for its remote peers.
size_t credit_given(Job& job, int size) {
  size_t bytes = 0;
  for (int rank = 1; rank < size; ++rank) bytes += job[0].link_to(rank).full_credit;
  return bytes;
}

Settings with_early_limit(size_t bytes) {
  Settings settings = default_settings();
  settings.early_limit = bytes;
  return settings;
}

TEST(Credit, WithoutItMessagesWaitAtTheSenderAndItComesBack) {
  Job job(2, Placement::apart, with_early_limit(64 * KiB));
  const Data out = pattern(1000, 2);
  const size_t eager = job[0].link_to(1).credit / EagerPath::credit_for(out.size());
  for (int tag = 0; tag < 40; ++tag) job[0].send(out, {1, tag});
  job.run();
  EXPECT_EQ(job[0].network.count_sent(Kind::eager), eager);
  EXPECT_EQ(job[0].open_transfers, 40 - eager);

  std::vector<Data> in(40, Data(out.size()));
  for (int tag = 0; tag < 40; ++tag) job[1].receive(in[static_cast<size_t>(tag)], {0, tag});
  job.run();
  EXPECT_EQ(std::ranges::count(in, out), 40);
  EXPECT_EQ(job[0].link_to(1).credit + job[1].link_to(0).credit_owed,
            job[1].link_to(0).full_credit);
}

TEST(Credit, FollowsThePeersThatAreTalking) {
  constexpr int size = 32;
  constexpr size_t limit = 128 * KiB;  // so a share is 1 KiB, and two peers can borrow at a time
  Job job(size, Placement::apart, with_early_limit(limit));
  const Data out = pattern(3000, 4);
  for (int sender = 1; sender < size; ++sender) {
    for (int turn = 0; turn < 8; ++turn) {
      Data in(out.size());
      job[0].receive(in, {sender});
      job[sender].send(out, {0});
      job.run();
      ASSERT_EQ(in, out);
      ASSERT_LE(credit_given(job, size), limit / 2);
    }
    EXPECT_GE(job[sender].network.count_sent(Kind::eager), 6U) << "rank " << sender;
  }
}

TEST(Credit, IsNeverLostOrOverdrawnWhileItIsLentAndRecalled) {
  constexpr int size = 12;
  constexpr size_t limit = 96 * KiB;
  std::mt19937 random(5);
  Job job(size, Placement::apart, with_early_limit(limit));
  const Data out = pattern(FakeNetwork::eager_bytes, 5);
  Data in(out.size());
  std::array<int, size> unreceived{};
  for (int turn = 0; turn < 4000; ++turn) {
    const int rank = 1 + static_cast<int>(random() % (size - 1));
    if (random() % 2 == 0) {
      job[rank].send(std::span(out).first(random() % out.size()), {0});
      ++unreceived[size_t(rank)];
    } else if (unreceived[size_t(rank)] > 0) {
      job[0].receive(in, {rank});
      --unreceived[size_t(rank)];
    }
    job[static_cast<int>(random() % size)].poll();
    size_t held = 0;
    for (const Unexpected& message : job[0].world->unexpected)
      held += message.payload != nullptr ? EagerPath::credit_for(message.envelope.size) : 0;
    ASSERT_LE(held, credit_given(job, size));
    ASSERT_LE(credit_given(job, size), limit / 2);
  }
  for (int rank = 1; rank < size; ++rank) {
    for (; unreceived[size_t(rank)] > 0; --unreceived[size_t(rank)]) job[0].receive(in, {rank});
    job.run();
    EXPECT_EQ(job[rank].link_to(0).credit + job[0].link_to(rank).credit_owed,
              job[0].link_to(rank).full_credit);
  }
  EXPECT_GT(job[0].network.count_sent(Kind::loan_recall), 10U);
}

TEST(Control, WaitsForRoomAndThenOvertakesPayloads) {
  Job job(2);
  Control& control = job[0].messenger.control;
  const Data out = pattern(8, 3);
  job[0].network.room = 0;
  job[0].send(out, {1});
  control.send(job[0].link_to(1), Credit{7});
  control.send(job[0].link_to(1), GpuSample{3});
  EXPECT_TRUE(control.has_unsent());

  job[0].network.room = SIZE_MAX;
  job.run();
  EXPECT_EQ(job[0].network.sent, (std::vector{Kind::credit, Kind::gpu_sample, Kind::eager}));
  EXPECT_FALSE(control.has_unsent());
  EXPECT_EQ(job[1].link_to(0).credit, job[1].link_to(0).full_credit + 7);
  EXPECT_EQ(job[1].link_to(0).device_link.theirs.at(0).device, 3);
}

TEST(Control, IsDroppedForALostPeer) {
  Job job(2);
  job[0].network.room = 0;
  job[0].messenger.control.send(job[0].link_to(1), Credit{1});
  job[0].health.failures.lose(job[0].link_to(1), "is gone");
  job[0].messenger.control.send(job[0].link_to(1), Credit{1});
  EXPECT_FALSE(job[0].messenger.control.has_unsent());
}

}  // namespace
}  // namespace ferry::test
