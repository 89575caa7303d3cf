// Strided views: in batches, and packed by hand.
#include <dlfcn.h>
#include <ferry/layout.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "../../standin/counters.hpp"
#include "../support/strided.hpp"
#include "fixture.hpp"

namespace ranks {
namespace {

constexpr size_t array_bytes = 96 * KiB;

// A section of a dense array, with steps, reversals, its dimensions in any order, and elements that
// may be fields of something larger.
Strided random_section(std::mt19937& random, ferry_dtype dtype) {
  const auto below = [&](size_t limit) { return random() % limit; };
  Strided view{{}, {}, below(3) == 0 ? below(16) : 0, dtype};
  size_t stride = ferry_dtype_size(dtype) + (below(4) == 0 ? below(9) : 0);
  for (size_t dims = 1 + below(4); dims > 0; --dims) {
    const size_t step = below(2) == 0 ? 1 : 1 + below(3);
    const size_t extent =
        std::min(1 + below(below(4) == 0 ? 600 : 6), array_bytes / 2 / stride / step);
    if (extent == 0) break;
    const bool reversed = below(4) == 0;
    const auto place = static_cast<ptrdiff_t>(below(3) == 0 ? below(view.extents.size() + 1) : 0);
    view.extents.insert(view.extents.begin() + place, extent);
    view.strides.insert(view.strides.begin() + place,
                        ptrdiff_t(stride * step) * (reversed ? -1 : 1));
    if (reversed) view.first += (extent - 1) * stride * step;
    stride *= extent * step;
  }
  return view;
}

ferry_p2p strided_op(ferry_p2p_kind kind, const Buffer& buffer, const Strided& view,
                     const OwnedLayout& layout, int peer, ferry_message* got = nullptr) {
  return {kind,
          buffer.data(view.first),
          ferry_layout_count(layout.get()),
          ferry_layout_dtype(layout.get()),
          peer,
          0,
          layout.get(),
          got,
          {}};
}

constexpr std::array<ferry_dtype, 5> one_type_of_each_width = {
    FERRY_UINT8, FERRY_INT16, FERRY_FLOAT32, FERRY_FLOAT64, FERRY_COMPLEX128};

using Layouts = RankTest;

// The two sides have different views, so a message is usually shorter than its receive.
TEST_F(Layouts, RandomSectionsMoveTheRightElements) {
  std::mt19937 random(41);
  const Bytes theirs = pattern(array_bytes, left);
  const Buffer in(pattern(array_bytes, rank));
  for (size_t round = 0; round < (quick ? 15U : 60U); ++round) {
    SCOPED_TRACE(round);
    const ferry_dtype dtype = one_type_of_each_width[round % one_type_of_each_width.size()];
    Strided sent = random_section(random, dtype);
    Strided received = random_section(random, dtype);
    if (sent.offsets().size() > received.offsets().size()) std::swap(sent, received);
    const Buffer out(blank(array_bytes));
    ferry_message got{};
    ferry_request request = nullptr;
    {
      const OwnedLayout from = sent.layout();
      const OwnedLayout to = received.layout();
      const std::array ops = {strided_op(FERRY_SEND, in, sent, from, right),
                              strided_op(FERRY_RECV, out, received, to, left, &got)};
      expect_ok(ferry_batch_isend_irecv(comm, ops.data(), ops.size(), &request));
    }
    expect_ok(ferry_wait(&request));
    expect_message(got, left, 0, sent.offsets().size() / ferry_dtype_size(dtype));
    out.expect(received.scattered(sent.gathered(theirs), blank(array_bytes)));
  }
}

// Fragments then begin and end inside runs.
TEST_F(Layouts, LongViewsOfOtherRunsMeetOnAnyRankAndOnTheirOwn) {
  const size_t bytes = quick ? 330'000 : 2'200'000;
  const auto rows_of = [&](size_t run) {
    return Strided{
        {bytes / run / 2, 2, run}, {ptrdiff_t(2 * run + 24), -ptrdiff_t(run + 8), 1}, run + 8};
  };
  const Buffer in(pattern(2 * bytes, rank));
  for (const auto& [sent_run, received_run] :
       {std::pair{40UL, 5500UL}, {55'000UL, 200UL}, {200UL, 55'000UL}}) {
    const Strided sent = rows_of(sent_run);
    const Strided received = rows_of(received_run);
    const OwnedLayout sent_layout = sent.layout();
    const OwnedLayout received_layout = received.layout();
    for (const auto& [from, to] : {std::pair{left, right}, {rank, rank}}) {
      const Buffer out(blank(2 * bytes));
      const std::array batch = {strided_op(FERRY_SEND, in, sent, sent_layout, to),
                                strided_op(FERRY_RECV, out, received, received_layout, from)};
      expect_ok(ferry_batch_isend_irecv(comm, batch.data(), batch.size(), nullptr));
      out.expect(received.scattered(sent.gathered(pattern(2 * bytes, from)), blank(2 * bytes)));
    }
  }
}

TEST_F(Layouts, PackAndUnpackBetweenAnyMemories) {
  std::mt19937 random(static_cast<unsigned>(rank));
  const Bytes contents = pattern(array_bytes, rank);
  for (size_t round = 0; round < 20; ++round) {
    const Strided view = random_section(random, one_type_of_each_width[round % 5]);
    const OwnedLayout layout = view.layout();
    const Buffer array(contents, round % 2 == 0 ? default_memory : Memory::host);
    const Buffer packed(blank(view.offsets().size()),
                        round % 4 < 2 ? default_memory : Memory::host);
    const Buffer out(blank(array_bytes));
    expect_ok(ferry_pack(comm, array.data(view.first), layout.get(), packed.data()));
    packed.expect(view.gathered(contents));
    expect_ok(ferry_unpack(comm, packed.data(), out.data(view.first), layout.get()));
    out.expect(view.scattered(view.gathered(contents), blank(array_bytes)));
  }
}

uint64_t standin_launches() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* counters = library ? dlsym(library, "standin_counters") : nullptr;
  return counters ? static_cast<StandinCounters*>(counters)->launches.load() : 0;
}

// Faces, edges and corners: 52 views of one array, which interleave.
TEST_F(Layouts, AWholeHaloIsOneBatchAndOneKernelEachWay) {
  constexpr std::array<size_t, 3> sizes = {12, 7, 9};
  constexpr size_t count = sizes[0] * sizes[1] * sizes[2];
  const auto value_at = [](int owner, size_t at) { return int64_t{owner} * 10'000 + int64_t(at); };
  std::vector<int64_t> values(count);
  std::vector<int64_t> expected(count);
  for (size_t at = 0; at < count; ++at) {
    size_t inner = 0;
    for (size_t d = 0, stride = 1; d < 3; stride *= sizes[d++]) {
      const size_t edge = sizes[d] - 2;
      inner += ((at / stride % sizes[d] + edge - 1) % edge + 1) * stride;
    }
    values[at] = value_at(rank, at);
    expected[at] = value_at(inner == at ? rank : left, inner);
  }
  const Buffer block(bytes_of(values));
  std::vector<OwnedLayout> layouts;
  std::vector<ferry_p2p> ops;
  for (int way = 0; way < 27; ++way) {
    for (const ferry_p2p_kind kind : {FERRY_SEND, FERRY_RECV}) {
      if (way == 13) continue;
      std::array<size_t, 3> extents{};
      std::array<size_t, 3> starts{};
      for (size_t d = 0, digits = size_t(way); d < 3; ++d, digits /= 3) {
        extents[d] = digits % 3 == 1 ? sizes[d] - 2 : 1;
        starts[d] = kind == FERRY_SEND ? std::array<size_t, 3>{1, 1, sizes[d] - 2}[digits % 3]
                                       : std::array<size_t, 3>{sizes[d] - 1, 1, 0}[digits % 3];
      }
      ferry_layout* layout = nullptr;
      expect_ok(ferry_layout_subarray(3, sizes.data(), extents.data(), starts.data(),
                                      FERRY_ORDER_FORTRAN, FERRY_INT64, &layout));
      layouts.emplace_back(layout, ferry_layout_destroy);
      ops.push_back({kind,
                     block.data(),
                     ferry_layout_count(layout),
                     FERRY_INT64,
                     kind == FERRY_SEND ? right : left,
                     way,
                     layout,
                     nullptr,
                     {}});
    }
  }
  const uint64_t before = standin_launches();
  expect_ok(ferry_batch_isend_irecv(comm, ops.data(), ops.size(), nullptr));
  block.expect(bytes_of(expected));
  if (default_memory == Memory::device && standin_launches() > 0) {
    EXPECT_EQ(standin_launches(), before + 2);
  }
}

// More views than one kernel launch takes, to plain receives, with a later message behind them.
TEST_F(Layouts, ManyColumnsKeepTheirOrderAndMeetPlainReceives) {
  constexpr size_t columns = 70;
  constexpr size_t rows = 300;
  const Buffer matrix(pattern(columns * rows, rank));
  Strided column{{rows}, {columns}};
  const OwnedLayout layout = column.layout();
  std::vector<ferry_p2p> ops;
  for (; column.first < columns; ++column.first) {
    ops.push_back(strided_op(FERRY_SEND, matrix, column, layout, right));
  }
  ferry_request request = nullptr;
  expect_ok(ferry_batch_isend_irecv(comm, ops.data(), ops.size(), &request));
  Send later(comm, 5, right, 0, 1);
  for (column.first = 0; column.first < columns; ++column.first) {
    const Buffer out(blank(rows));
    expect_ok(ferry_recv(comm, out.data(), rows, FERRY_BYTE, left, 0, nullptr));
    out.expect(column.gathered(pattern(columns * rows, left)));
  }
  Receive(comm, 5, left, 0).finish(5, left, 0, 1);
  expect_ok(ferry_wait(&request));
  later.finish();
}

TEST_F(Layouts, ATruncatedViewIsLeftUntouched) {
  const Strided view{{10}, {3}};
  const Buffer out(blank(40));
  const OwnedLayout layout = view.layout();
  const ferry_p2p op = strided_op(FERRY_RECV, out, view, layout, left);
  Send send(comm, 11, right, 0);
  expect_error(ferry_batch_isend_irecv(comm, &op, 1, nullptr), FERRY_ERR_TRUNCATED);
  out.expect(blank(40));
  send.finish();
}

TEST_F(Layouts, ALoneReceiveCanBeCancelled) {
  const Strided view{{10}, {3}};
  const Buffer out(blank(40));
  const OwnedLayout layout = view.layout();
  const ferry_p2p op = strided_op(FERRY_RECV, out, view, layout, left);
  ferry_request request = nullptr;
  int cancelled = 0;
  expect_ok(ferry_batch_isend_irecv(comm, &op, 1, &request));
  expect_ok(ferry_cancel(&request, &cancelled));
  EXPECT_EQ(cancelled, 1);
  barrier();
  Send send(comm, 10, right, 0);
  Receive(comm, 10, left, 0).finish(10, left, 0);
  send.finish();
  out.expect(blank(40));
}

// Accepted batches send to this rank itself, so that nothing is left waiting.
TEST_F(Layouts, OverlapIsRefusedExactlyWhenBytesAreShared) {
  std::mt19937 random(7);
  const Buffer array(blank(400));
  std::array<int, 2> verdicts{};
  for (int round = 0; round < (quick ? 60 : 300); ++round) {
    const auto stride = [&] { return static_cast<ptrdiff_t>(random() % 41) - 20; };
    const std::vector<size_t> extents = {1 + random() % 4, 1 + random() % 4};
    const Strided sent{extents, {stride(), stride()}, 190 + random() % 20, FERRY_INT16};
    const Strided received{extents, {stride(), stride()}, 190 + random() % 20, FERRY_INT16};
    const std::vector<size_t> read = sent.offsets();
    const std::vector<size_t> written = received.offsets();
    std::set<size_t> touched(read.begin(), read.end());
    const bool clash = !std::all_of(written.begin(), written.end(),
                                    [&](size_t at) { return touched.insert(at).second; });
    const OwnedLayout from = sent.layout();
    const OwnedLayout to = received.layout();
    const std::array ops = {strided_op(FERRY_SEND, array, sent, from, rank),
                            strided_op(FERRY_RECV, array, received, to, rank)};
    const ferry_status status = ferry_batch_isend_irecv(comm, ops.data(), ops.size(), nullptr);
    if (clash) expect_error(status, FERRY_ERR_INVALID, "overlap");
    if (!clash) expect_ok(status);
    ++verdicts[clash];
  }
  EXPECT_GT(std::min(verdicts[0], verdicts[1]), 5);
}

TEST_F(Layouts, BadArgumentsAreNamed) {
  const size_t three = 3;
  const size_t two = 2;
  const size_t negative = SIZE_MAX;
  const ptrdiff_t stride = 8;
  ferry_layout* made = nullptr;
  const auto strided = [&](int dims, const size_t* extents, ferry_dtype dtype) {
    return ferry_layout_strided(dims, extents, &stride, FERRY_ORDER_C, dtype, &made);
  };
  expect_invalid(strided(17, &three, FERRY_INT32), "dims");
  expect_invalid(strided(1, nullptr, FERRY_INT32), "extents");
  expect_invalid(strided(1, &negative, FERRY_INT32), "extent");
  expect_invalid(strided(1, &three, FERRY_SUM), "dtype");
  expect_invalid(ferry_layout_strided(1, &three, &stride, {}, FERRY_INT32, &made), "order");
  expect_invalid(ferry_layout_subarray(1, &three, &two, &two, FERRY_ORDER_C, FERRY_BYTE, &made),
                 "starts");

  expect_ok(strided(1, &three, FERRY_INT32));
  std::array<int32_t, 8> data{};
  const ferry_p2p op = {FERRY_SEND, data.data(), 2, FERRY_INT32, right, 0, made, nullptr, {}};
  expect_error(ferry_batch_isend_irecv(comm, &op, 1, nullptr), FERRY_ERR_INVALID,
               "layout has 3 int32, but count and dtype say 2 int32");
  expect_invalid(ferry_pack(comm, data.data(), made, &data[3]), "overlaps");
  expect_invalid(ferry_unpack(comm, nullptr, data.data(), made), "packed");
  expect_ok(ferry_layout_destroy(made));
  const OwnedLayout successor = Strided{{2}, {8}, 0, FERRY_INT32}.layout();
  expect_invalid(ferry_batch_isend_irecv(comm, &op, 1, nullptr), "destroyed");
  expect_invalid(ferry_layout_destroy(made), "destroyed");
}

}  // namespace
}  // namespace ranks
