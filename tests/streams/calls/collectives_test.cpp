// Collectives that are queued: their results, their order and their arithmetic.
#include <cmath>
#include <ferry/ferry.hpp>
#include <span>

#include "fixture.hpp"

namespace ranks {
namespace {

using Queued = StreamTest;
using Arithmetic = StreamTest;

TEST_F(Queued, TakesTheExpectedRoute) {
  const std::string path = size == 1 ? "self" : test_route();
  const uint64_t before = messages_by(path);
  check_queued({{.kind = Kind::all_gather}});
  EXPECT_GT(messages_by(path), before);
  EXPECT_EQ(messages_by("nccl") > 0, path == "nccl");
}

TEST_F(Queued, EveryCollective) {
  for (const size_t count : {size_t{0}, size_t{1}, size_t{5003}}) {
    check_queued(of_every_kind({.count = count, .root = last}));
    check_queued(of_every_kind({.count = count, .in_place = InPlace::everywhere}));
  }
  check_queued(of_every_kind({.in_place = InPlace::odd_ranks, .offsets = Offsets::gapped}));
  check_queued(of_every_kind({.offsets = Offsets::reversed, .idle_rank = 0}));
  expect_ok(ferry_barrier(queued, nullptr));
  expect_ok(finish());
}

TEST_F(Queued, RandomCalls) {
  for (uint64_t seed = 0; seed < 150;) {
    std::vector<Call> calls;
    while (calls.size() < 10) calls.push_back(random_call(++seed, size, 200 * KiB));
    check_queued(calls);
  }
}

TEST_F(Queued, CallsLongerThanThePinnedBuffers) {
  constexpr size_t count = 9 * MiB / 4 + 3;
  check_queued({{.kind = Kind::all_reduce, .count = count, .op = FERRY_BXOR},
                {.kind = Kind::broadcast, .count = count, .root = last},
                {.kind = Kind::all_to_allv, .count = count / members, .offsets = Offsets::gapped}});
}

TEST_F(Queued, EveryKindOfDeviceMemory) {
  for (const auto& [name, memory] : device_memories) {
    check_queued({{.kind = Kind::all_reduce, .count = 70'001, .memory = memory},
                  {.kind = Kind::all_to_all, .count = 70'001, .memory = memory}});
  }
}

TEST_F(Queued, PinnedBuffers) {
  int32_t* values = nullptr;
  check(cuMemHostAlloc(reinterpret_cast<void**>(&values), 4 * (members + 2), 0));
  values[0] = rank + 1;
  expect_ok(ferry_all_reduce(queued, values, values + 1, 1, FERRY_INT32, FERRY_SUM, nullptr));
  expect_ok(ferry_scan(queued, values + 1, values, 1, FERRY_INT32, FERRY_SUM, nullptr));
  expect_ok(ferry_all_gather(queued, values, values + 2, 1, FERRY_INT32, nullptr));
  expect_ok(finish());
  for (int i = 0; i < size; ++i) EXPECT_EQ(values[2 + i], (i + 1) * size * (size + 1) / 2);
  check(cuMemFreeHost(values));
}

TEST_F(Queued, CallsWaitNeitherForTheStreamNorForOtherRanks) {
  const std::vector<Call> calls = of_every_kind({.count = 300});
  check_queued(calls);  // NCCL connects a pair of ranks when they first talk
  std::vector<Collective> collectives;
  collectives.reserve(calls.size());
  for (const Call& call : calls) collectives.emplace_back(queued, call);
  const Signals signals(comm);
  {
    const Hold hold(stream);
    ASSERT_TRUE(rank == 0 || signals.await("queued"));
    for (Collective& collective : collectives) expect_ok(collective.post(nullptr));
    if (rank == 0) signals.raise("queued");
  }
  const ferry_status status = finish();
  for (const Collective& collective : collectives) collective.verify(status);
}

TEST_F(Queued, ACallTakesItsPlaceInTheStream) {
  const Sum sum(queued, 1000);
  const Buffer input(sum.input(7), Memory::device);
  const Buffer copy(blank(4000), Memory::device);
  {
    const Hold hold(stream);
    stream.copy(sum.in, input);
    expect_ok(sum.post());
    stream.copy(copy, sum.out);
  }
  expect_ok(finish());
  sum.verify(7);
  copy.expect(sum.out.read());
}

TEST_F(Queued, ARequestEndsWhenTheStreamHasFinishedTheCall) {
  const Sum sum(queued, 1000);
  ferry_request request = nullptr;
  int done = 1;
  {
    const Hold hold(stream);
    expect_ok(sum.post(&request));
    expect_ok(ferry_wait_for(&request, 0.02, &done));
    EXPECT_EQ(done, 0);
  }
  expect_ok(ferry_wait(&request));
  sum.verify();
}

TEST_F(Queued, CallsKeepTheirOrderWhenTheStreamChanges) {
  const Stream other;
  const Sum first(queued, 1000);
  const Sum second(queued, 3000);
  {
    std::optional<Hold> hold;
    if (rank == 0) hold.emplace(stream);
    expect_ok(first.post());
    expect_ok(ferry_comm_set_stream(queued, other));
    expect_ok(second.post());
  }
  other.synchronize();
  first.verify();
  second.verify();
}

// With one hardware queue, the second stream's work cannot start before the first's has ended.
TEST_F(Queued, TwoCommunicatorsTakeTurnsOnTheirStreams) {
  const Stream other;
  ferry_comm second = other.make_comm(comm);
  const Sum here(queued, 3 * MiB);
  const Sum there(second, 1000);
  for (int round = 0; round < 3; ++round) {
    expect_ok(here.post());
    expect_ok(there.post());
  }
  check_blocking(comm, {.memory = Memory::host});
  other.synchronize();
  expect_ok(finish());
  here.verify();
  there.verify();
  expect_ok(ferry_comm_destroy(second));
}

TEST_F(Queued, ChildrenAreStreamCommunicatorsToo) {
  ferry_comm half = nullptr;
  ASSERT_TRUE(expect_ok(ferry_comm_split(queued, rank % 2, -rank, &half)));
  const Sum sum(half, 1000);
  {
    const Hold hold(stream);
    expect_ok(sum.post());
  }
  expect_ok(ferry_comm_destroy(half));  // which waits for the call
  sum.verify();
}

TEST_F(Queued, FromCxx) {
  const ferry::communicator child = ferry::communicator::borrow(comm).on_stream(stream);
  const Sum sum(comm, 1000);
  const auto as_span = [](const Buffer& buffer) {
    return std::span(reinterpret_cast<int32_t*>(buffer.data()), 1000);
  };
  {
    const Hold hold(stream);
    child.all_reduce(as_span(sum.in), as_span(sum.out), FERRY_SUM);
  }
  stream.synchronize();
  sum.verify();
}

TEST_F(Queued, WhatCannotBeQueuedIsRefusedByName) {
  const Buffer device(Bytes(8), Memory::device);
  int32_t host[2] = {};
  ferry_message got{};
  expect_invalid(ferry_all_reduce(queued, host, device.data(), 2, FERRY_INT32, FERRY_SUM, nullptr),
                 "in");
  expect_error(ferry_broadcast(queued, host, 2, FERRY_INT32, 0, nullptr), FERRY_ERR_INVALID,
               "buffer is in pageable host memory");
  expect_error(ferry_send(queued, host, 2, FERRY_INT32, right, 0), FERRY_ERR_INVALID,
               "pageable host memory");
  const auto receive = [&](int peer, int tag, ferry_message* report) {
    return ferry_recv(queued, device.data(), 2, FERRY_INT32, peer, tag, report);
  };
  expect_error(receive(FERRY_ANY_SOURCE, 0, nullptr), FERRY_ERR_INVALID, "FERRY_ANY_SOURCE");
  expect_error(receive(left, FERRY_ANY_TAG, nullptr), FERRY_ERR_INVALID, "FERRY_ANY_TAG");
  expect_error(receive(left, 0, &got), FERRY_ERR_INVALID, "got is not NULL");
  expect_error(receive(rank, 0, nullptr), FERRY_ERR_INVALID, "in the same batch");
  expect_error(ferry_probe(queued, FERRY_BYTE, left, 0, &got), FERRY_ERR_UNSUPPORTED,
               "cannot be queued");
  expect_error(ferry_monitored_barrier(queued, 1), FERRY_ERR_UNSUPPORTED, "cannot be queued");
  expect_invalid(ferry_comm_create_on_stream(comm, stream, nullptr), "child");
  check_queued({{}});
}

// NCCL's own would give the number.
TEST_F(Arithmetic, NaNWinsAMinimumAndAMaximum) {
  for (const ferry_op op : {FERRY_MIN, FERRY_MAX}) {
    std::vector<double> values(members, 1.0);
    values[static_cast<size_t>(rank)] = NAN;
    const Buffer buffer(encode_reals(FERRY_FLOAT32, values), Memory::device);
    expect_ok(ferry_all_reduce(queued, buffer.data(), buffer.data(), members, FERRY_FLOAT32, op,
                               nullptr));
    expect_ok(finish());
    const Bytes result = buffer.read();
    for (size_t i = 0; i < members; ++i)
      EXPECT_TRUE(std::isnan(decode_real(FERRY_FLOAT32, &result[4 * i])));
  }
}

// With three ranks or more, rounding at each hop gives other bits.
TEST_F(Arithmetic, HalfTypesHaveTheBitsOfHostBuffers) {
  for (const ferry_dtype dtype : {FERRY_FLOAT16, FERRY_BFLOAT16}) {
    for (const auto& [op, count] : {std::pair(FERRY_SUM, size_t{100}), {FERRY_AVG, 300'000}}) {
      std::vector<double> values(count);
      for (size_t i = 0; i < count; ++i)
        values[i] = static_cast<double>(mix(i, static_cast<uint64_t>(rank)) % 20'001) / 77;
      const Buffer on_host(encode_reals(dtype, values), Memory::host);
      const Buffer on_device(encode_reals(dtype, values), Memory::device);
      expect_ok(ferry_all_reduce(comm, on_host.data(), on_host.data(), count, dtype, op, nullptr));
      expect_ok(
          ferry_all_reduce(queued, on_device.data(), on_device.data(), count, dtype, op, nullptr));
      expect_ok(finish());
      on_device.expect(on_host.read());
    }
  }
}

TEST_F(Arithmetic, EveryTypeAndOperator) {
  for (ferry_dtype dtype = FERRY_BYTE; dtype <= FERRY_FLOAT8_E5M2; ++dtype) {
    std::vector<Call> calls;
    for (ferry_op op = FERRY_SUM; op <= FERRY_MAXLOC; ++op) {
      if (applies(op, dtype)) calls.push_back({.count = 37, .dtype = dtype, .op = op});
    }
    check_queued(calls);
  }
}

}  // namespace
}  // namespace ranks
