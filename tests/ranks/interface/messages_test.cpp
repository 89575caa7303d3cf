// Sends, receives and batches. Most tests pass messages round a ring, which one rank also forms.
#include <climits>
#include <deque>

#include "fixture.hpp"

namespace ranks {
namespace {

enum class Order { receive_first, send_first };

class Messages : public RankTest {
 protected:
  void pass_round(size_t bytes, size_t room, Order order, Where where = {}) const {
    std::optional<Receive> receive;
    if (order == Order::receive_first) {
      receive.emplace(comm, room, left, 1, where);
      barrier(where);
    }
    Send send(comm, bytes, right, 1, 0, where);
    if (order == Order::send_first) {
      ferry_message got{};
      expect_ok(ferry_probe(comm, FERRY_BYTE, left, 1, &got), where);
      receive.emplace(comm, room, left, 1, where);
    }
    receive->finish(bytes, left, 1, 0, where);
    send.finish(where);
  }

  void truncate(size_t count, Order order) const {
    const Buffer message(pattern(count * sizeof(int32_t), rank));
    const Buffer room(blank(message.size() - sizeof(int32_t)));
    ferry_request send = nullptr;
    ferry_request receive = nullptr;
    ferry_message got{};
    const auto post_receive = [&] {
      expect_ok(ferry_irecv(comm, room.data(), count - 1, FERRY_INT32, left, 2, &got, &receive));
    };
    if (order == Order::receive_first) post_receive();
    barrier();
    expect_ok(ferry_isend(comm, message.data(), count, FERRY_INT32, right, 2, &send));
    barrier();
    if (order == Order::send_first) post_receive();
    expect_error(ferry_wait(&receive), FERRY_ERR_TRUNCATED);
    EXPECT_EQ(receive, nullptr);
    expect_message(got, left, 2, count, FERRY_ERR_TRUNCATED);
    room.expect(blank(room.size()));
    expect_ok(ferry_wait(&send));
  }

  // Inline, copied twice, and waiting at the sender.
  const std::vector<size_t> size_classes = {12, 20'000, large(MiB)};
};

TEST_F(Messages, SizesAroundEveryThreshold) {
  for (const size_t bytes : sizes_around_thresholds(1)) {
    pass_round(bytes, bytes, Order::receive_first);
    pass_round(bytes, bytes, Order::send_first);
  }
}

TEST_F(Messages, EmptyWithNullBuffers) {
  pass_round(0, 0, Order::receive_first);
  pass_round(0, 0, Order::send_first);
  pass_round(0, 8, Order::send_first);
}

TEST_F(Messages, BlockingCallsPassATokenRound) {
  if (size < 2) GTEST_SKIP() << "needs 2 ranks or more";
  for (const size_t bytes : size_classes) {
    const Buffer token(rank == 0 ? pattern(bytes, 0) : blank(bytes), default_memory, 2);
    const Buffer returned(blank(bytes), default_memory, 6);
    ferry_message got{};
    if (rank != 0) expect_ok(ferry_recv(comm, token.data(), bytes / 2, FERRY_INT16, left, 3, &got));
    expect_ok(ferry_send(comm, token.data(), bytes / 2, FERRY_INT16, right, 3));
    if (rank == 0) {
      expect_ok(ferry_recv(comm, returned.data(), bytes / 2, FERRY_INT16, left, 3, &got));
    }
    expect_message(got, left, 3, bytes / 2);
    (rank == 0 ? returned : token).expect(pattern(bytes, 0));
  }
}

TEST_F(Messages, ALargerReceiveReportsTheTrueCount) {
  for (const size_t bytes : size_classes) {
    pass_round(bytes, bytes + 4, Order::receive_first);
    pass_round(bytes, bytes + 8, Order::send_first);
  }
  pass_round(3, large(MiB), Order::receive_first);
}

TEST_F(Messages, ASmallerReceiveIsTruncatedAndLeftUntouched) {
  for (const size_t count : {size_t{1}, size_t{3}, size_t{5000}, large(4 * MiB) / 4}) {
    truncate(count, Order::receive_first);
    truncate(count, Order::send_first);
    pass_round(40, 40, Order::send_first);
  }
}

TEST_F(Messages, BytesMatchAnyTypeAndCountInTheReceiversElements) {
  Send as_bytes(comm, 24, right, 0);
  const Buffer doubles(blank(24));
  ferry_message got{};
  expect_ok(ferry_recv(comm, doubles.data(), 3, FERRY_FLOAT64, left, 0, &got));
  expect_message(got, left, 0, 3);
  doubles.expect(pattern(24, left));
  as_bytes.finish();

  Receive receive(comm, 24, left, 0);
  expect_ok(ferry_send(comm, as_bytes.buffer.data(), 3, FERRY_FLOAT64, right, 0));
  receive.finish(24, left, 0);
}

TEST_F(Messages, TagsSelect) {
  const std::vector<int> tags = {0, 1, 65536, INT_MAX};
  std::deque<Send> sends;
  for (const int tag : tags) sends.emplace_back(comm, 100, right, tag, tag);
  for (auto tag = tags.rbegin(); tag != tags.rend(); ++tag) {
    Receive(comm, 100, left, *tag).finish(100, left, *tag, *tag);
  }
  for (Send& send : sends) send.finish();
}

TEST_F(Messages, SmallOnesDoNotOvertakeLargeOnes) {
  const std::vector<size_t> sizes = {large(MiB), 4, 40'000, 0, 600, 300'000, 8};
  for (const int tag : {7, int{FERRY_ANY_TAG}}) {
    std::deque<Send> sends;
    for (const size_t bytes : sizes) sends.emplace_back(comm, bytes, right, 7);
    std::deque<Receive> receives;
    for (const size_t bytes : sizes) receives.emplace_back(comm, bytes, left, tag);
    for (size_t i = 0; i < sizes.size(); ++i) receives[i].finish(sizes[i], left, 7);
    for (Send& send : sends) send.finish();
  }
}

TEST_F(Messages, TheEarliestMatchingReceiveWins) {
  Receive any_source(comm, 10, FERRY_ANY_SOURCE, 5);
  Receive exact(comm, 10, left, 5);
  Receive anything(comm, 10, FERRY_ANY_SOURCE, FERRY_ANY_TAG);
  barrier();
  for (int label = 0; label < 3; ++label) Send(comm, 10, right, 5, label).finish();
  any_source.finish(10, left, 5, 0);
  exact.finish(10, left, 5, 1);
  anything.finish(10, left, 5, 2);
}

TEST_F(Messages, WildcardsHearEveryRankOnce) {
  for (const size_t bytes : {size_t{12}, size_t{300'000}}) {
    Send send(comm, bytes, 0, 10 + rank);
    std::vector<int> heard(members);
    for (int i = 0; i < size && rank == 0; ++i) {
      Receive receive(comm, bytes, FERRY_ANY_SOURCE, FERRY_ANY_TAG);
      expect_ok(ferry_wait(&receive.request));
      receive.finish(bytes, receive.got.source, 10 + receive.got.source);
      ++heard.at(static_cast<size_t>(receive.got.source));
    }
    EXPECT_EQ(heard, std::vector<int>(members, rank == 0));
    send.finish();
    barrier();
  }
}

TEST_F(Messages, AWildcardNeverTakesACollectivesMessage) {
  Receive receive(comm, KiB, FERRY_ANY_SOURCE, FERRY_ANY_TAG);
  check_blocking(comm, {.kind = Kind::all_to_all});
  Send(comm, 9, right, 0).finish();
  receive.finish(9, left, 0);
}

TEST_F(Messages, ToSelf) {
  for (const size_t bytes : size_classes) {
    Send early(comm, bytes, rank, 0, 1);
    Receive(comm, bytes, rank, 0).finish(bytes, rank, 0, 1);
    early.finish();
    Receive waiting(comm, bytes, rank, 0);
    Send(comm, bytes, rank, 0, 2).finish();
    waiting.finish(bytes, rank, 0, 2);
  }
}

TEST_F(Messages, NoPeerDoesNothing) {
  Send send(comm, 16, FERRY_NO_PEER, 0);
  send.finish();
  expect_ok(ferry_send(comm, send.buffer.data(), 16, FERRY_BYTE, FERRY_NO_PEER, 0));
  Receive receive(comm, 16, FERRY_NO_PEER, 0);
  expect_ok(ferry_wait(&receive.request));
  ferry_message got{};
  got.count = 99;
  expect_ok(ferry_recv(comm, receive.buffer.data(), 16, FERRY_BYTE, FERRY_NO_PEER, 0, &got));
  for (const ferry_message& message : {receive.got, got}) {
    EXPECT_EQ(message.source, FERRY_NO_PEER);
    EXPECT_EQ(message.count, 0U);
  }
  receive.buffer.expect(blank(16));
}

TEST_F(Messages, ProbeDescribesAMessageAndLeavesItWaiting) {
  for (const size_t bytes : size_classes) {
    ferry_message got{};
    int found = 1;
    expect_ok(ferry_iprobe(comm, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &got, &found));
    EXPECT_EQ(found, 0);
    barrier();
    Send send(comm, bytes, right, 4);
    expect_ok(ferry_probe(comm, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &got));
    expect_message(got, left, 4, bytes / 4);
    expect_ok(ferry_iprobe(comm, FERRY_INT32, left, 5, &got, &found));
    EXPECT_EQ(found, 0);
    expect_ok(ferry_iprobe(comm, FERRY_BYTE, left, 4, &got, &found));
    EXPECT_EQ(found, 1);
    expect_message(got, left, 4, bytes);
    Receive(comm, bytes, left, 4).finish(bytes, left, 4);
    send.finish();
  }
}

TEST_F(Messages, ACancelledReceiveTakesNothing) {
  Receive withdrawn(comm, 8, left, 6);
  int cancelled = 0;
  expect_ok(ferry_cancel(&withdrawn.request, &cancelled));
  EXPECT_EQ(cancelled, 1);
  EXPECT_EQ(withdrawn.request, nullptr);
  barrier();
  Send send(comm, 8, right, 6);
  Receive(comm, 8, left, 6).finish(8, left, 6);
  send.finish();
  withdrawn.buffer.expect(blank(8));
}

TEST_F(Messages, AMatchedReceiveCannotBeCancelled) {
  for (const size_t bytes : size_classes) {
    Receive matched(comm, bytes, left, 6);
    Send send(comm, bytes, right, 6);
    Send marker(comm, 0, right, 6);
    Receive(comm, 0, left, 6).finish(0, left, 6);
    int cancelled = 1;
    expect_ok(ferry_cancel(&matched.request, &cancelled));
    EXPECT_EQ(cancelled, 0);
    matched.finish(bytes, left, 6);
    send.finish();
    marker.finish();
  }
}

TEST_F(Messages, AFloodReachesASlowReaderInOrder) {
  const int each = (quick ? 400 : 3000) / size;
  const auto bytes = [](int i) { return i % 10 == 0 ? size_t{30'000} : static_cast<size_t>(i); };
  std::deque<Send> sends;
  for (int i = 0; i < each; ++i) sends.emplace_back(comm, bytes(i), 0, 10 + i % 3, i);
  // Unread messages hold up neither collectives nor later messages.
  check_blocking(comm, {.count = 50'000});
  pass_round(100, 100, Order::receive_first);
  for (int source = last; source >= 0 && rank == 0; --source) {
    for (int i = 0; i < each; ++i) {
      Receive(comm, bytes(i), source, FERRY_ANY_TAG).finish(bytes(i), source, 10 + i % 3, i);
    }
  }
  for (Send& send : sends) send.finish();
}

// Collects a batch, and checks each of its receives.
class Batch {
 public:
  explicit Batch(ferry_comm comm) : comm_(comm) {}

  void send(const Buffer& buffer, int peer, int tag) {
    add(FERRY_SEND, buffer, peer, tag, nullptr);
  }

  void receive(size_t bytes, int peer, int tag, int label) {
    Incoming& incoming = incoming_.emplace_back(Incoming{Buffer(blank(bytes)), peer, tag, label});
    add(FERRY_RECV, incoming.buffer, peer, tag, &incoming.got);
  }

  ferry_status post(ferry_request* request) {
    const ferry_status status = ferry_batch_isend_irecv(comm_, ops_.data(), ops_.size(), request);
    std::fill(ops_.begin(), ops_.end(), ferry_p2p{});
    return status;
  }

  void verify(ferry_status status, Where where = {}) const {
    if (!expect_ok(status, where)) return;
    for (const Incoming& incoming : incoming_) {
      const size_t bytes = incoming.buffer.size();
      if (incoming.peer == FERRY_NO_PEER) {
        incoming.buffer.expect(blank(bytes), where);
        continue;
      }
      expect_message(incoming.got, incoming.peer, incoming.tag, bytes, FERRY_OK, where);
      incoming.buffer.expect(pattern(bytes, incoming.peer, incoming.label), where);
    }
  }

  void check(Where where = {}) { verify(post(nullptr), where); }

 private:
  struct Incoming {
    Buffer buffer;
    int peer, tag, label;
    ferry_message got{};
  };

  void add(ferry_p2p_kind kind, const Buffer& buffer, int peer, int tag, ferry_message* got) {
    ops_.push_back({kind, buffer.data(), buffer.size(), FERRY_BYTE, peer, tag, nullptr, got, {}});
  }

  ferry_comm comm_;
  std::vector<ferry_p2p> ops_;
  std::deque<Incoming> incoming_;
};

using Batches = Messages;

TEST_F(Batches, OneBufferToEveryRankIncludingSelf) {
  for (const size_t bytes : {size_t{0}, size_t{12}, size_t{20'000}, size_t{530'000}}) {
    const Buffer shared(pattern(bytes, rank));
    Batch batch(comm);
    for (int peer = 0; peer < size; ++peer) batch.send(shared, peer, 0);
    for (int peer = 0; peer < size; ++peer) batch.receive(bytes, peer, 0, 0);
    ferry_request request = nullptr;
    expect_ok(batch.post(&request));
    batch.verify(ferry_wait(&request));
  }
}

// The grid is 1 by size, so a rank is its own neighbour above and below.
TEST_F(Batches, HaloExchangeWithAndWithoutEdges) {
  const int west = rank == 0 ? FERRY_NO_PEER : left;
  const int east = rank == last ? FERRY_NO_PEER : right;
  for (const std::vector<int>& neighbours :
       {std::vector<int>{left, right, rank, rank}, {west, east, FERRY_NO_PEER, FERRY_NO_PEER}}) {
    Batch batch(comm);
    std::deque<Buffer> faces;
    for (int side = 0; side < 4; ++side) {
      const int neighbour = neighbours[static_cast<size_t>(side)];
      batch.send(faces.emplace_back(pattern(40'000, rank, side)), neighbour, side);
      batch.receive(40'000, neighbour, side ^ 1, side ^ 1);
    }
    batch.check();
  }
}

TEST_F(Batches, EveryOrderCompletesWhileOtherRanksStayOut) {
  if (rank != 0 && rank != last) return;
  const int peer = last - rank;
  const size_t bytes = large(16 * MiB);
  std::deque<Buffer> messages;
  for (int label = 0; label < 3; ++label) messages.emplace_back(pattern(bytes, rank, label));
  for (const std::string order : {"sssrrr", "rrrsss", "srsrsr"}) {
    Batch batch(comm);
    size_t sent = 0;
    int received = 0;
    for (const char step : order) {
      if (step == 's') batch.send(messages[sent++], peer, 0);
      if (step == 'r') batch.receive(bytes, peer, 0, received++);
    }
    batch.check();
  }
}

TEST_F(Batches, MatchPlainSendsAndReceives) {
  const Buffer message(pattern(700, rank, 1));
  Send send(comm, 900, right, 2, 2);
  Receive receive(comm, 700, left, 1);
  Batch batch(comm);
  batch.receive(900, left, 2, 2);
  batch.send(message, right, 1);
  batch.check();
  receive.finish(700, left, 1, 1);
  send.finish();
}

TEST_F(Batches, MayBeEmpty) {
  ferry_request request = nullptr;
  expect_ok(ferry_batch_isend_irecv(comm, nullptr, 0, nullptr));
  expect_ok(ferry_batch_isend_irecv(comm, nullptr, 0, &request));
  expect_ok(ferry_wait(&request));
}

TEST_F(Batches, OneTruncatedReceiveDoesNotStopTheOthers) {
  const Buffer message(pattern(100, rank));
  const Buffer narrow(blank(99));
  const Buffer wide(blank(100));
  ferry_message first{};
  ferry_message second{};
  const std::vector<ferry_p2p> ops = {
      {FERRY_RECV, narrow.data(), 99, FERRY_BYTE, left, 0, nullptr, &first, {}},
      {FERRY_RECV, wide.data(), 100, FERRY_BYTE, left, 0, nullptr, &second, {}},
      {FERRY_SEND, message.data(), 100, FERRY_BYTE, right, 0, nullptr, nullptr, {}},
      {FERRY_SEND, message.data(), 100, FERRY_BYTE, right, 0, nullptr, nullptr, {}}};
  expect_error(ferry_batch_isend_irecv(comm, ops.data(), ops.size(), nullptr), FERRY_ERR_TRUNCATED);
  expect_message(first, left, 0, 100, FERRY_ERR_TRUNCATED);
  expect_message(second, left, 0, 100);
  narrow.expect(blank(99));
  wide.expect(pattern(100, left));
}

using SynchronousSends = RankTest;

TEST_F(SynchronousSends, EndOnlyOnceAReceiveHasMatched) {
  for (const size_t bytes : {0UL, 8UL, 3000UL, large(MiB)}) {
    const Buffer sent(pattern(bytes, rank));
    ferry_request request = nullptr;
    expect_ok(ferry_issend(comm, sent.data(), bytes, FERRY_BYTE, right, 4, &request));
    expect_ok(ferry_probe(comm, FERRY_BYTE, left, 4, nullptr));
    barrier();
    int done = 1;
    expect_ok(ferry_test(&request, &done));
    EXPECT_EQ(done, 0);
    barrier();
    Receive(comm, bytes, left, 4).finish(bytes, left, 4);
    expect_ok(ferry_wait(&request));
  }
  Receive plain(comm, 8, left, 5);
  Send(comm, 8, right, 5).finish();  // which may reuse the request
  plain.finish(8, left, 5);
  expect_ok(ferry_issend(comm, nullptr, 0, FERRY_BYTE, FERRY_NO_PEER, 0, nullptr));
}

}  // namespace
}  // namespace ranks
