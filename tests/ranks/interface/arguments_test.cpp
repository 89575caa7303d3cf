// Bad arguments. Only the last rank makes the bad calls, so a call number taken would show.
#include <cmath>
#include <thread>

#include "fixture.hpp"

namespace ranks {
namespace {

class BadArguments : public RankTest {
 protected:
  void TearDown() override {
    EXPECT_EQ(memory, std::vector<int32_t>(memory.size(), 7)) << "a refused call wrote";
    EXPECT_EQ(request, nullptr);
    check_blocking(comm, {});
    ferry_message stray{};
    int found = 1;
    expect_ok(ferry_iprobe(comm, FERRY_BYTE, FERRY_ANY_SOURCE, FERRY_ANY_TAG, &stray, &found));
    EXPECT_EQ(found, 0) << "a refused call sent";
    RankTest::TearDown();
  }

  // Every field is valid until a test changes one.
  struct Arguments {
    ferry_comm comm;
    const void* in;
    void* out;
    size_t count;
    const size_t* counts;
    const size_t* offsets;
    ferry_dtype dtype;
    ferry_op op;
    int root;
  };

  ferry_status call(Kind kind, const Arguments& with) {
    const auto [on, from, to, count, counts, offsets, dtype, op, root] = with;
    ferry_request* r = &request;
    switch (kind) {
      case Kind::broadcast: return ferry_broadcast(on, to, count, dtype, root, r);
      case Kind::scatter: return ferry_scatter(on, from, to, count, dtype, root, r);
      case Kind::scatterv:
        return ferry_scatterv(on, from, counts, offsets, to, count, dtype, root, r);
      case Kind::gather: return ferry_gather(on, from, to, count, dtype, root, r);
      case Kind::gatherv:
        return ferry_gatherv(on, from, count, to, counts, offsets, dtype, root, r);
      case Kind::all_gather: return ferry_all_gather(on, from, to, count, dtype, r);
      case Kind::all_gatherv:
        return ferry_all_gatherv(on, from, count, to, counts, offsets, dtype, r);
      case Kind::all_to_all: return ferry_all_to_all(on, from, to, count, dtype, r);
      case Kind::all_to_allv:
        return ferry_all_to_allv(on, from, counts, offsets, to, counts, offsets, dtype, r);
      case Kind::reduce: return ferry_reduce(on, from, to, count, dtype, op, root, r);
      case Kind::all_reduce: return ferry_all_reduce(on, from, to, count, dtype, op, r);
      case Kind::reduce_scatter: return ferry_reduce_scatter(on, from, to, count, dtype, op, r);
      case Kind::reduce_scatterv:
        return ferry_reduce_scatterv(on, from, counts, offsets, to, count, dtype, op, r);
      case Kind::scan: return ferry_scan(on, from, to, count, dtype, op, r);
      case Kind::exscan: return ferry_exscan(on, from, to, count, dtype, op, r);
    }
    throw std::logic_error("unknown collective");
  }

  Arguments valid() const {
    return {comm, in, out, 4, fours.data(), nullptr, FERRY_INT32, FERRY_SUM, rank};
  }

  void refuse(const Traits& traits, const Arguments& arguments, const std::string& parameter,
              Where where = {}) {
    if (rank != last) return;
    SCOPED_TRACE(traits.name);
    expect_invalid(call(traits.kind, arguments), parameter, where);
  }

  template <typename Field, typename Value>
  void refuse(const Traits& traits, Field Arguments::*field, Value value,
              const std::string& parameter, Where where = {}) {
    Arguments arguments = valid();
    arguments.*field = value;
    refuse(traits, arguments, parameter, where);
  }

  void refuse_message(void* buffer, size_t count, ferry_dtype dtype, int peer, int tag,
                      const std::string& parameter, Where where = {}) {
    expect_invalid(ferry_send(comm, buffer, count, dtype, peer, tag), parameter, where);
    expect_invalid(ferry_recv(comm, buffer, count, dtype, peer, tag, nullptr), parameter, where);
    expect_invalid(ferry_isend(comm, buffer, count, dtype, peer, tag, &request), parameter, where);
    expect_invalid(ferry_irecv(comm, buffer, count, dtype, peer, tag, nullptr, &request), parameter,
                   where);
    for (const ferry_p2p_kind kind : {FERRY_SEND, FERRY_RECV}) {
      const ferry_p2p op = {kind, buffer, count, dtype, peer, tag, nullptr, nullptr, {}};
      expect_invalid(post_after_a_good_send(op), parameter, where);
    }
  }

  ferry_status post_after_a_good_send(const ferry_p2p& op) {
    const std::vector<ferry_p2p> ops = {good_send, op};
    return ferry_batch_isend_irecv(comm, ops.data(), ops.size(), &request);
  }

  std::vector<int32_t> memory = std::vector<int32_t>(32 * members, 7);
  int32_t* const in = memory.data();
  int32_t* const out = in + 16 * members;
  const std::vector<size_t> fours = std::vector<size_t>(members, 4);
  const ferry_p2p good_send = {FERRY_SEND, in, 4, FERRY_INT32, 0, 0, nullptr, nullptr, {}};
  ferry_request request = nullptr;
};

TEST_F(BadArguments, OfEveryCollective) {
  for (const Traits& traits : all_collectives) {
    refuse(traits, &Arguments::comm, nullptr, "comm");
    for (const ferry_dtype dtype : {0, -1, FERRY_FLOAT8_E5M2 + 1, int{FERRY_SUM}}) {
      refuse(traits, &Arguments::dtype, dtype, "dtype");
    }
    refuse(traits, &Arguments::out, nullptr, traits.kind == Kind::broadcast ? "buffer" : "out");
    if (traits.kind != Kind::broadcast) refuse(traits, &Arguments::in, nullptr, "in");
    if (traits.root == Root::none) continue;
    for (const int root : {-1, size, int{FERRY_ANY_SOURCE}, int{FERRY_NO_PEER}}) {
      refuse(traits, &Arguments::root, root, "root");
    }
  }
  expect_invalid(ferry_barrier(nullptr, nullptr), "comm");
}

TEST_F(BadArguments, Operators) {
  ferry_op destroyed = 0;
  expect_ok(ferry_op_scaled_sum(2, &destroyed));
  expect_ok(ferry_op_destroy(destroyed));
  for (const Traits& traits : all_collectives) {
    if (!traits.reduces) continue;
    for (const ferry_op op : {0, int{FERRY_INT32}, FERRY_MAXLOC + 1, 1 << 30, destroyed}) {
      Arguments arguments = valid();
      arguments.dtype = FERRY_FLOAT32;
      arguments.op = op;
      refuse(traits, arguments, "op");
    }
  }
  expect_invalid(ferry_op_destroy(destroyed), "op");
  expect_invalid(ferry_op_destroy(FERRY_SUM), "op");
  expect_invalid(ferry_op_scaled_sum(2, nullptr), "op");
}

TEST_F(BadArguments, AnOperatorThatDoesNotApplyToTheType) {
  if (rank != last) return;
  ferry_op scaled = 0;
  expect_ok(ferry_op_scaled_sum(2, &scaled));
  for (ferry_dtype dtype = FERRY_BYTE; dtype <= FERRY_FLOAT8_E5M2; ++dtype) {
    for (ferry_op op = FERRY_SUM; op <= FERRY_MAXLOC; ++op) {
      if (applies(op, dtype)) continue;
      expect_invalid(ferry_all_reduce(comm, in, out, 1, dtype, op, &request), "op");
    }
    if (applies(scaled_sum, dtype)) continue;
    expect_invalid(ferry_all_reduce(comm, in, out, 1, dtype, scaled, &request), "op");
  }
  expect_ok(ferry_op_destroy(scaled));
}

TEST_F(BadArguments, CountsAndOffsetsThatOverflow) {
  std::vector<size_t> huge = fours;
  huge.back() = SIZE_MAX / 2;
  for (const Traits& traits : all_collectives) {
    if (traits.uneven) {
      Arguments arguments = valid();
      arguments.count = huge.back();
      arguments.counts = huge.data();
      refuse(traits, arguments, "(in|out)_counts?");
      refuse(traits, &Arguments::offsets, huge.data(), "(in|out)_offsets");
      continue;
    }
    refuse(traits, &Arguments::count, SIZE_MAX, "count");
    refuse(traits, &Arguments::count, SIZE_MAX / 4 + 2, "count");  // wraps to 4 bytes
    if (traits.has_block_per_rank() && size > 1) {
      refuse(traits, &Arguments::count, SIZE_MAX / 4 / members + 1, "count");
    }
  }
}

TEST_F(BadArguments, MissingOrContradictoryCounts) {
  for (const Traits& traits : all_collectives) {
    if (!traits.uneven) continue;
    const bool spreads = traits.in == Shape::block_per_rank;
    refuse(traits, &Arguments::counts, nullptr, spreads ? "in_counts" : "out_counts");
    if (traits.kind == Kind::all_to_allv) continue;
    refuse(traits, &Arguments::count, size_t{3}, spreads ? "out_count" : "in_count");
  }
  if (rank != last) return;
  expect_invalid(ferry_all_to_allv(comm, in, fours.data(), nullptr, out, nullptr, nullptr,
                                   FERRY_INT32, &request),
                 "out_counts");
}

TEST_F(BadArguments, OverlapsOtherThanInPlace) {
  for (const Traits& traits : all_collectives) {
    if (traits.kind == Kind::broadcast) continue;
    refuse(traits, &Arguments::out, in + 1, "out");
    refuse(traits, &Arguments::in, out + 3, "out");
    // The start of the larger buffer is rank 0's block, not this rank's.
    if (traits.in != traits.out && size > 1) refuse(traits, &Arguments::out, in, "out");
  }
}

TEST_F(BadArguments, OutputBlocksThatOverlapEachOther) {
  if (size < 2) GTEST_SKIP() << "needs 2 ranks or more";
  std::vector<size_t> offsets(members);
  for (size_t i = 0; i < members; ++i) offsets[i] = 3 * i;
  for (const Traits& traits : all_collectives) {
    if (!traits.uneven || traits.out != Shape::block_per_rank) continue;
    refuse(traits, &Arguments::offsets, offsets.data(), "out_offsets");
  }
}

TEST_F(BadArguments, OfMessages) {
  refuse_message(nullptr, 4, FERRY_INT32, 0, 0, "buffer");
  refuse_message(out, SIZE_MAX / 2, FERRY_INT32, 0, 0, "count");
  refuse_message(out, 4, 0, 0, 0, "dtype");
  for (const int peer : {-1, -2, size, int{FERRY_ANY_TAG}}) {
    refuse_message(out, 4, FERRY_INT32, peer, 0, "peer");
  }
  for (const int tag : {-1, -2, int{FERRY_ANY_SOURCE}}) {
    refuse_message(out, 4, FERRY_INT32, 0, tag, "tag");
  }
  expect_invalid(ferry_send(comm, in, 4, FERRY_INT32, FERRY_ANY_SOURCE, 0), "peer");
  expect_invalid(ferry_send(comm, in, 4, FERRY_INT32, 0, FERRY_ANY_TAG), "tag");
  expect_invalid(ferry_send(nullptr, in, 4, FERRY_INT32, 0, 0), "comm");
}

TEST_F(BadArguments, OfProbes) {
  ferry_message got{};
  int found = 0;
  expect_invalid(ferry_probe(nullptr, FERRY_BYTE, 0, 0, &got), "comm");
  expect_invalid(ferry_probe(comm, 0, 0, 0, &got), "dtype");
  expect_invalid(ferry_probe(comm, FERRY_BYTE, size, 0, &got), "peer");
  expect_invalid(ferry_iprobe(comm, FERRY_BYTE, 0, -1, &got, &found), "tag");
  expect_invalid(ferry_iprobe(comm, FERRY_BYTE, 0, 0, &got, nullptr), "found");
}

TEST_F(BadArguments, OfBatches) {
  expect_invalid(ferry_batch_isend_irecv(nullptr, &good_send, 1, &request), "comm");
  expect_invalid(ferry_batch_isend_irecv(comm, nullptr, 1, &request), "ops");
  ferry_p2p op = good_send;
  op.kind = ferry_p2p_kind{};
  expect_invalid(post_after_a_good_send(op), "kind");
  op = good_send;
  op.reserved[1] = 1;
  expect_invalid(post_after_a_good_send(op), "reserved");
  op = good_send;
  op.layout = reinterpret_cast<const ferry_layout*>(in);
  expect_invalid(post_after_a_good_send(op), "layout");
}

TEST_F(BadArguments, OfWaits) {
  int flag = 0;
  size_t index = 0;
  expect_invalid(ferry_wait(nullptr), "request");
  expect_invalid(ferry_test(nullptr, &flag), "request");
  expect_invalid(ferry_wait_for(nullptr, 1, &flag), "request");
  expect_invalid(ferry_cancel(nullptr, &flag), "request");
  expect_invalid(ferry_wait_all(nullptr, 1), "requests");
  expect_invalid(ferry_wait_any(nullptr, 1, &index), "requests");

  Receive receive(comm, 8, rank, 0);
  expect_invalid(ferry_test(&receive.request, nullptr), "done");
  expect_invalid(ferry_wait_for(&receive.request, 1, nullptr), "done");
  expect_invalid(ferry_wait_for(&receive.request, -1, &flag), "seconds");
  expect_invalid(ferry_wait_for(&receive.request, std::nan(""), &flag), "seconds");
  expect_invalid(ferry_wait_any(&receive.request, 1, nullptr), "index");
  expect_invalid(ferry_cancel(&receive.request, nullptr), "cancelled");
  Send(comm, 8, rank, 0).finish();
  receive.finish(8, rank, 0);

  expect_ok(ferry_barrier(comm, &request));
  expect_invalid(ferry_cancel(&request, &flag), "request");
  expect_ok(ferry_wait(&request));
}

TEST_F(BadArguments, OfCommunicators) {
  if (rank != last) return;
  ferry_comm child = nullptr;
  expect_invalid(ferry_comm_split(nullptr, 0, 0, &child), "parent");
  expect_invalid(ferry_comm_split(comm, -1, 0, &child), "color");
  expect_invalid(ferry_comm_split(comm, 0, 0, nullptr), "child");
  expect_invalid(ferry_comm_dup(nullptr, &child), "parent");
  expect_invalid(ferry_comm_dup(comm, nullptr), "child");
  for (const std::vector<int>& list : {std::vector<int>{size}, {-1}, {rank, rank}}) {
    expect_invalid(ferry_comm_subgroup(comm, list.data(), list.size(), &child), "ranks");
  }
  expect_invalid(ferry_comm_subgroup(comm, nullptr, 1, &child), "ranks");
  for (const int block_size : {0, -1, size + 1}) {
    expect_invalid(ferry_comm_split_blocks(comm, block_size, &child), "block_size");
  }
  EXPECT_EQ(child, nullptr);

  int translated = 0;
  expect_invalid(ferry_comm_translate_rank(nullptr, 0, comm, &translated), "from");
  expect_invalid(ferry_comm_translate_rank(comm, size, comm, &translated), "rank");
  expect_invalid(ferry_comm_translate_rank(comm, 0, nullptr, &translated), "to");
  expect_invalid(ferry_comm_translate_rank(comm, 0, comm, nullptr), "translated");
  expect_invalid(ferry_comm_set_stream(nullptr, nullptr), "comm");
  expect_invalid(ferry_comm_destroy(nullptr), "comm");
}

TEST_F(BadArguments, AreIgnoredWhereOnlyTheRootUsesThem) {
  const Buffer mine(pattern(16, rank));
  const Buffer all(blank(16 * members));
  void* overlapping = mine.data(4);
  expect_ok(ferry_gather(comm, mine.data(), rank == 0 ? all.data() : overlapping, 16, FERRY_BYTE, 0,
                         nullptr));
  expect_ok(ferry_scatter(comm, rank == 0 ? all.data() : overlapping, mine.data(), 16, FERRY_BYTE,
                          0, nullptr));
  mine.expect(pattern(16, rank));
}

TEST_F(BadArguments, LeaveTheirTextForThatThreadUntilItsNextFailure) {
  expect_invalid(ferry_comm_dup(comm, nullptr), "child");
  const std::string text = ferry_last_error();
  std::thread([] { expect_invalid(ferry_wait(nullptr), "request"); }).join();
  barrier();
  EXPECT_EQ(ferry_last_error(), text);
}

TEST_F(BadArguments, HaveNoSize) {
  std::vector<size_t> sizes;
  for (ferry_dtype dtype = -1; dtype <= FERRY_FLOAT8_E5M2 + 1; ++dtype) {
    sizes.push_back(ferry_dtype_size(dtype));
  }
  EXPECT_EQ(sizes, (std::vector<size_t>{0, 0, 1, 1, 1, 2, 4,  8,  1, 2, 4,
                                        8, 2, 2, 4, 8, 8, 16, 16, 1, 1, 0}));
}

}  // namespace
}  // namespace ranks
