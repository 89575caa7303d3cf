// One process plays a whole node, so that readers can be stalled at will.
#include "transport/shm/shm_link.hpp"

#include <gtest/gtest.h>
#include <poll.h>

#include <deque>
#include <numeric>
#include <random>

#include "memory/copy.hpp"
#include "transport/shm/repeat_detector.hpp"

namespace ferry {
namespace {

using Data = std::vector<std::byte>;

Data random_data(size_t bytes, std::mt19937& random) {
  Data data(bytes);
  for (std::byte& byte : data) byte = static_cast<std::byte>(random());
  return data;
}

class Node {
 public:
  explicit Node(int size, Choice streaming = Choice::automatic) {
    Settings settings = default_settings();
    settings.streaming_stores = streaming;
    std::vector<std::string> cards;
    std::vector<Doorbell> doorbells;
    for (int rank = 0; rank < size; ++rank) {
      const Card card = Card::of_this_process(default_settings());
      cards.push_back(card.encode());
      doorbells.emplace_back(card.facts.token);
    }
    for (int rank = 0; rank < size; ++rank) {
      const Roster roster(rank, cards);
      links_.emplace_back(roster, roster.ranks_on_node(), std::move(doorbells[size_t(rank)]),
                          settings, Clock::now() + 10s);
    }
  }

  ShmLink& operator[](size_t rank) { return links_[rank]; }

  size_t send(size_t to, Bytes payload, const SlotFill& piece = {}) {
    return links_[0].try_send(links_[0].neighbour(to), {}, payload, piece);
  }

  // Appends the next piece from rank 0, if there is one.
  bool receive(size_t at, Data& data) {
    Neighbour& sender = links_[at].neighbour(0);
    const ShmLink::Arrival arrival = links_[at].peek(sender);
    if (arrival.envelope == nullptr) return false;
    data.insert(data.end(), arrival.payload.begin(), arrival.payload.end());
    links_[at].pop(sender);
    return true;
  }

 private:
  std::deque<ShmLink> links_;
};

void keep_bytes_and_order(Choice streaming) {
  std::mt19937 random(1);
  Node node(2, streaming);
  const Data source = random_data(64 * KiB, random);
  Data sent;
  Data received;
  for (int turn = 0; turn < 200; ++turn) {
    for (size_t burst = random() % 300; burst > 0; --burst) {
      const size_t bytes = random() % (random() % 16 == 0 ? 40 * KiB : 600);
      const Bytes payload = Bytes(source).subspan(random() % 1000, bytes);
      SlotFill piece;
      if (bytes >= shortest_long_copy)
        piece.stamp = node[0].choose_copy(node[0].neighbour(1), {bytes});
      const size_t taken = node.send(1, payload, piece);
      if (taken == no_room) break;
      sent.insert(sent.end(), payload.data(), payload.data() + taken);
    }
    for (size_t burst = random() % 300; burst > 0 && node.receive(1, received);) --burst;
  }
  while (node.receive(1, received)) continue;
  EXPECT_GT(sent.size(), MiB);
  EXPECT_TRUE(received == sent);
}

TEST(ShmLink, KeepsBytesAndOrderAtAnyPace) {
  for (const Choice streaming : {Choice::automatic, Choice::on, Choice::off}) {
    keep_bytes_and_order(streaming);
  }
}

// The same few buffers again and again, to several readers, now and then with one byte changed.
TEST(ShmLink, ARepeatedPayloadArrivesAsItIsNow) {
  std::mt19937 random(6);
  constexpr size_t ranks = 3;
  Node node(ranks);
  std::vector<Data> buffers;
  for (size_t i = 0; i < 12; ++i) buffers.push_back(random_data(2 * KiB + random() % 6000, random));
  std::array<Data, ranks> sent;
  std::array<Data, ranks> received;
  for (int turn = 0; turn < 4000; ++turn) {
    Data& buffer = buffers[random() % buffers.size()];
    if (random() % 64 == 0) buffer[random() % buffer.size()] ^= std::byte{1};
    const size_t reader = 1 + random() % (ranks - 1);
    if (node.send(reader, buffer) != no_room) {
      sent[reader].insert(sent[reader].end(), buffer.begin(), buffer.end());
    }
    for (size_t burst = random() % 3; burst > 0 && node.receive(reader, received[reader]);) --burst;
  }
  for (size_t reader = 1; reader < ranks; ++reader) {
    while (node.receive(reader, received[reader])) continue;
    EXPECT_GT(sent[reader].size(), MiB);
    EXPECT_TRUE(received[reader] == sent[reader]);
  }
}

TEST(SlotPool, AnUnchangedPayloadKeepsItsSlot) {
  std::mt19937 random(7);
  Data memory(slot_count * slot_bytes);
  SlotPool pool(memory.data());
  Data steady = random_data(5000, random);
  const auto slot_for = [&](const Data& payload) {
    const uint16_t slot = pool.fill(payload, {});
    EXPECT_EQ(std::memcmp(&memory[slot * slot_bytes], payload.data(), payload.size()), 0);
    pool.release(slot);
    return slot;
  };
  for (int sighting = 0; sighting < 2; ++sighting) slot_for(steady);
  const uint16_t kept = slot_for(steady);
  for (int turn = 0; turn < 10; ++turn) {
    EXPECT_NE(slot_for(random_data(1000, random)), kept);
    EXPECT_EQ(slot_for(steady), kept);
  }
  steady[100] ^= std::byte{1};
  EXPECT_NE(slot_for(steady), kept);
}

// Sends to the ranks from 2 on until none takes any more.
void stall_readers(Node& node, size_t ranks, Bytes payload) {
  for (size_t stalled = 2; stalled < ranks; ++stalled) {
    // Each from elsewhere, or they would share their slots.
    for (size_t from = 64 * stalled; node.send(stalled, payload.subspan(from)) != no_room;) ++from;
  }
}

TEST(ShmLink, StalledReadersLeaveASlotForEveryOther) {
  std::mt19937 random(2);
  Node node(128);
  const Data payload = random_data(100 * KiB, random);
  stall_readers(node, 128, payload);
  EXPECT_EQ(node.send(1, payload), slot_bytes);
}

TEST(ShmLink, StalledReadersOfAHugeNodeCannotStopAnother) {
  std::mt19937 random(2);
  constexpr size_t ranks = 140;
  Node node(ranks);
  const Data payload = random_data(100 * KiB, random);
  stall_readers(node, ranks, payload);
  Data received;
  while (received.size() < payload.size()) {
    ASSERT_LE(node.send(1, Bytes(payload).subspan(received.size())), whole_payload_limit);
    ASSERT_TRUE(node.receive(1, received));
  }
  EXPECT_TRUE(received == payload);

  node[0].take_back_slots(node[0].neighbour(2));  // as if that one had died
  EXPECT_EQ(node.send(1, payload), slot_bytes);
}

TEST(ShmLink, APublicationIsWrittenOnce) {
  std::mt19937 random(3);
  Node node(4);
  Data payload = random_data(slot_bytes, random);
  const Data original = payload;
  Publication publication{1};
  for (size_t reader = 1; reader < 4; ++reader) {
    ASSERT_EQ(node.send(reader, payload, {.publication = &publication}), slot_bytes);
    payload = random_data(slot_bytes, random);  // a second write would show
  }
  for (size_t reader = 1; reader < 4; ++reader) {
    Data received;
    ASSERT_TRUE(node.receive(reader, received));
    EXPECT_TRUE(received == original) << "reader " << reader;
  }
}

TEST(ShmLink, OnlyASleeperIsRung) {
  Node node(2);
  pollfd doorbell{node[1].arm(false), POLLIN, 0};
  node.send(1, {});
  EXPECT_EQ(poll(&doorbell, 1, 0), 1);
  node[1].disarm(true);
  node.send(1, {});
  EXPECT_EQ(poll(&doorbell, 1, 0), 0);
}

TEST(ShmLink, ABurstWakesEverySleeperAtItsEnd) {
  constexpr size_t ranks = 70;
  Node node(ranks);
  std::vector<pollfd> doorbells;
  for (size_t rank = 1; rank < ranks; ++rank)
    doorbells.push_back({node[rank].arm(false), POLLIN, 0});
  {
    const ShmLink::Burst burst(node[0]);
    for (size_t rank = 1; rank < ranks; ++rank) node.send(rank, {});
    EXPECT_EQ(poll(doorbells.data(), doorbells.size(), 0), 0);
  }
  EXPECT_EQ(poll(doorbells.data(), doorbells.size(), 0), ranks - 1);
}

TEST(Doorbell, ARankThatHasGoneKeepsNoOtherAsleep) {
  const uint64_t token = Card::of_this_process(default_settings()).facts.token;
  const Doorbell first(token), last(token + 2);
  first.ring(std::array{token + 1, token, token + 1, token + 2});
  std::array<pollfd, 2> doorbells{
      {{first.descriptor(), POLLIN, 0}, {last.descriptor(), POLLIN, 0}}};
  EXPECT_EQ(poll(doorbells.data(), doorbells.size(), 0), 2);
}

TEST(Nearness, FollowsMostFetchesAndIgnoresOutliers) {
  Nearness nearness;
  EXPECT_FALSE(nearness.is_far());
  for (const bool far : {true, false, true}) {
    for (int fetch = 0; fetch < 100; ++fetch) {
      nearness.record(fetch % 4 == 3 ? far : !far);
      EXPECT_TRUE(fetch < 7 || nearness.is_far() == far) << fetch;
    }
  }
}

TEST(RepeatDetector, NeedsTheSameBufferWithTheSameContent) {
  std::mt19937 random(5);
  Data data = random_data(1001, random);
  RepeatDetector detector;
  for (int sent = 0; sent < 5; ++sent) EXPECT_EQ(detector.is_repeat(data), sent >= 2);
  data.back() ^= std::byte{1};
  EXPECT_FALSE(detector.is_repeat(data));
  data[0] = ~data[0];
  EXPECT_FALSE(detector.is_repeat(data));
}

TEST(SharedSegment, StaysWithinItsBoundAtAnyRankCount) {
  for (const size_t ranks : {1U, 2U, 35U, 36U, 64U, 128U, 256U, 1024U}) {
    const Descriptor file = SharedSegment::create(ranks);
    EXPECT_LE(size_t(lseek(file.get(), 0, SEEK_END)), ranks * 16 * MiB) << ranks << " ranks";
  }
}

TEST(Copy, IsExactAtAnyAlignment) {
  std::mt19937 random(4);
  const Data source = random_data(1000, random);
  for (int trial = 0; trial < 2000; ++trial) {
    const size_t from = random() % 64;
    const size_t to = random() % 64;
    const size_t bytes = random() % 400;
    Data expected(500);
    Data actual(500);
    std::memcpy(&expected[to], &source[from], bytes);
    long_copy(static_cast<Stores>(trial % 3), &actual[to], &source[from], bytes);
    ASSERT_TRUE(actual == expected) << from << " " << to << " " << bytes;
  }
}

// A long copy's instructions depend on its length, and on how its ends lie within a page.
TEST(Copy, IsExactAtEveryDistanceWithinAPage) {
  constexpr size_t page = 4 * KiB;
  std::mt19937 random(5);
  const Data source = random_data(4 * page, random);
  Data expected(source.size());
  Data actual(source.size());
  for (size_t to = 0; to < page; ++to) {
    const size_t bytes = page - 100 + random() % (to % 2 == 0 ? 200 : 2 * page);
    std::memcpy(&expected[to], &source[7], bytes);
    long_copy(Stores::string, &actual[to], &source[7], bytes);
    ASSERT_TRUE(actual == expected) << to << " " << bytes;
  }
}

}  // namespace
}  // namespace ferry
