// Sends, receives and batches that are queued.
#include <ferry/layout.h>

#include <deque>

#include "fixture.hpp"

namespace ranks {
namespace {

using QueuedMessages = StreamTest;

TEST_F(QueuedMessages, ABatchMatchesByTagWhateverItsOrder) {
  constexpr std::array<size_t, 5> sizes = {1, 70'001, 0, 300, 300};
  constexpr std::array<int, 5> tags = {9, 2, 5, 7, 7};
  std::deque<Buffer> sent, received;
  std::vector<ferry_p2p> batch;
  for (int i = 0; const size_t bytes : sizes) {
    sent.emplace_back(pattern(bytes, rank, i++));
    received.emplace_back(blank(bytes));
  }
  for (const size_t i : {3U, 4U, 2U, 1U, 0U})
    batch.push_back(byte_message(FERRY_RECV, received[i], left, tags[i]));
  for (size_t i = 0; i < sizes.size(); ++i)
    batch.push_back(byte_message(FERRY_SEND, sent[i], right, tags[i]));
  batch.push_back(byte_message(FERRY_SEND, sent[0], FERRY_NO_PEER, 0));
  expect_ok(exchange(batch));
  expect_ok(finish());
  for (size_t i = 0; i < sizes.size(); ++i) received[i].expect(pattern(sizes[i], left, int(i)));
}

TEST_F(QueuedMessages, SingleMessagesPassAlongTheRanks) {
  constexpr size_t bytes = 9 * MiB + 1;
  const Buffer buffer(rank == 0 ? pattern(bytes, 0) : blank(bytes));
  if (rank > 0) expect_ok(ferry_recv(queued, buffer.data(), bytes, FERRY_BYTE, left, 3, nullptr));
  if (rank < last) expect_ok(ferry_send(queued, buffer.data(), bytes, FERRY_BYTE, right, 3));
  expect_ok(finish());
  buffer.expect(pattern(bytes, 0));
}

// Columns of a matrix, whose layouts are destroyed before the graph runs.
TEST_F(QueuedMessages, LayoutsInAGraph) {
  constexpr size_t edge = 50;
  const Buffer matrix(blank(edge * edge));
  const Graph graph(stream, [&] {
    std::vector<ferry_p2p> batch;
    const auto add_column = [&](ferry_p2p_kind kind, size_t column, int peer, int tag) {
      const std::array<size_t, 2> sizes = {edge, edge}, extents = {edge, 1}, starts = {0, column};
      ferry_layout* layout = nullptr;
      expect_ok(ferry_layout_subarray(2, sizes.data(), extents.data(), starts.data(), FERRY_ORDER_C,
                                      FERRY_BYTE, &layout));
      batch.push_back({kind, matrix.data(), edge, FERRY_BYTE, peer, tag, layout, nullptr, {}});
    };
    add_column(FERRY_RECV, 0, left, 1);
    add_column(FERRY_RECV, edge - 1, right, 0);
    add_column(FERRY_SEND, 1, left, 0);
    add_column(FERRY_SEND, edge - 2, right, 1);
    expect_ok(exchange(batch));
    for (const ferry_p2p& each : batch)
      ferry_layout_destroy(const_cast<ferry_layout*>(each.layout));
  });
  for (int round = 0; round < 3; ++round) {
    Bytes expected = pattern(edge * edge, rank, round);
    stream.write(matrix, expected);
    graph.launch();
    expect_ok(finish());
    const Bytes lefts = pattern(edge * edge, left, round),
                rights = pattern(edge * edge, right, round);
    for (size_t row = 0; row < edge * edge; row += edge) {
      expected[row] = lefts[row + edge - 2];
      expected[row + edge - 1] = rights[row + 1];
    }
    matrix.expect(expected);
  }
}

}  // namespace
}  // namespace ranks
