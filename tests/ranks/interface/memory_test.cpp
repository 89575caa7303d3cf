// How much memory Ferry takes, and what it promises about GPU memory.
#include <ferry/layout.h>

#include <algorithm>
#include <thread>

#include "../support/driver.hpp"
#include "allocations.hpp"
#include "fixture.hpp"

namespace ranks {
namespace {

class HostMemory : public RankTest {
 protected:
  void SetUp() override {
    RankTest::SetUp();
    if (RANKS_SANITIZED || default_memory != Memory::host) {
      GTEST_SKIP() << "needs host buffers and the C library's malloc";
    }
  }

  void make_everyday_calls(float* in, float* out, size_t count) const {
    std::array<ferry_request, 3> requests{};
    expect_ok(ferry_all_reduce(comm, in, out, count, FERRY_FLOAT32, FERRY_SUM, nullptr));
    expect_ok(ferry_broadcast(comm, out, count, FERRY_FLOAT32, last, nullptr));
    expect_ok(ferry_all_to_all(comm, in, out, count / members, FERRY_FLOAT32, &requests[0]));
    expect_ok(ferry_wait(&requests[0]));
    expect_ok(ferry_isend(comm, in, count, FERRY_FLOAT32, right, 0, &requests[0]));
    expect_ok(ferry_irecv(comm, out, count, FERRY_FLOAT32, left, 0, nullptr, &requests[1]));
    expect_ok(ferry_barrier(comm, &requests[2]));
    expect_ok(ferry_wait_all(requests.data(), requests.size()));
    const std::array<ferry_p2p, 2> ops = {
        {{FERRY_SEND, in, count, FERRY_FLOAT32, right, 0, nullptr, nullptr, {}},
         {FERRY_RECV, out, count, FERRY_FLOAT32, left, 0, nullptr, nullptr, {}}}};
    expect_ok(ferry_batch_isend_irecv(comm, ops.data(), ops.size(), nullptr));

    const size_t half = count / 2;
    const ptrdiff_t stride = 2 * sizeof(float);
    ferry_layout* layout = nullptr;
    expect_ok(ferry_layout_strided(1, &half, &stride, FERRY_ORDER_C, FERRY_FLOAT32, &layout));
    const std::array<ferry_p2p, 2> strided = {
        {{FERRY_SEND, out, half, FERRY_FLOAT32, right, 0, layout, nullptr, {}},
         {FERRY_RECV, out + 1, half, FERRY_FLOAT32, left, 0, layout, nullptr, {}}}};
    expect_ok(ferry_batch_isend_irecv(comm, strided.data(), strided.size(), nullptr));
    expect_ok(ferry_layout_destroy(layout));
  }

  bool any_rank_has_used_a_network() const {
    check_blocking(comm, {.kind = Kind::all_to_all});
    uint64_t messages = messages_by("ucx") + messages_by("mpi");
    expect_ok(ferry_all_reduce(comm, &messages, &messages, 1, FERRY_UINT64, FERRY_MAX, nullptr));
    return messages > 0;
  }
};

TEST_F(HostMemory, SteadyStateCallsAllocateNothing) {
  if (any_rank_has_used_a_network()) GTEST_SKIP() << "UCX and MPI allocate as they see fit";
  const uint64_t at_start = allocations_by_this_thread();
  std::vector<float> in(150'000);
  std::vector<float> out(in.size());
  EXPECT_EQ(allocations_by_this_thread(), at_start + 2) << "the counter is broken";

  // A pool grows whenever messages arrive earlier than ever before, so no warm-up is sure to be
  // the last. A call that allocates would do so in every round.
  uint64_t fewest = UINT64_MAX;
  for (uint64_t worst = 1, round = 0; worst > 0 && round < 20; ++round) {
    const uint64_t before = allocations_by_this_thread();
    for (const size_t count : {size_t{8}, size_t{5000}, size_t{8}, in.size(), size_t{5000}}) {
      make_everyday_calls(in.data(), out.data(), count);
    }
    fewest = std::min(fewest, allocations_by_this_thread() - before);
    expect_ok(ferry_all_reduce(comm, &fewest, &worst, 1, FERRY_UINT64, FERRY_MAX, nullptr));
  }
  EXPECT_EQ(fewest, 0U);
}

TEST_F(HostMemory, ScratchDoesNotGrowWithTheMessage) {
  if (quick) GTEST_SKIP() << "needs large buffers";
  Bytes data(32 * MiB);
  const auto run_in_place = [&](size_t bytes) {
    uint8_t* all = data.data();
    expect_ok(ferry_all_reduce(comm, all, all, bytes / 4, FERRY_INT32, FERRY_SUM, nullptr));
    expect_ok(ferry_all_to_all(comm, all, all, bytes / members, FERRY_BYTE, nullptr));
  };
  run_in_place(8 * MiB);
  const size_t mapped = private_bytes();
  const uint64_t allocated = bytes_allocated_by_this_thread();
  run_in_place(data.size());
  EXPECT_LT(bytes_allocated_by_this_thread(), allocated + data.size() / 4);
  EXPECT_LT(private_bytes(), mapped + data.size() / 2);
}

using SharedMemory = RankTest;

TEST_F(SharedMemory, IsAtMost16MiBForEachRank) {
  check_blocking(comm, {.kind = Kind::all_to_all, .count = 20'000});
  const size_t shared = mapped_bytes("/memfd:ferry( |$)");
  EXPECT_LE(shared, 16 * MiB * members);
  if (messages_by("shm") == 0) GTEST_SKIP() << "needs ranks that share memory";
  EXPECT_GT(shared, 0U) << "the segment has another name";
}

class Cuda : public RankTest {
 protected:
  void SetUp() override {
    RankTest::SetUp();
    if (default_memory == Memory::host) GTEST_SKIP() << "needs --memory=device or mixed";
    stream = driver::create_stream();
  }

  void TearDown() override {
    RankTest::TearDown();
    if (stream) driver::destroy_stream(stream);
  }

  // Nothing but the stream holds each call back until its input has been written.
  void expect_to_follow(ferry_comm on, void* producer, Where where = {}) const {
    for (const size_t count : {size_t{4}, size_t{150'000}}) {
      const size_t bytes = count * sizeof(int32_t);
      const Buffer fresh(pattern(bytes, rank), Memory::device);
      const Buffer message(blank(bytes), Memory::device);
      const Buffer out(blank(bytes), Memory::device);
      ferry_request request = nullptr;
      driver::copy_late(message.data(), fresh.data(), bytes, producer);
      expect_ok(ferry_isend(on, message.data(), bytes, FERRY_BYTE, right, 0, &request), where);
      expect_ok(ferry_recv(on, out.data(), bytes, FERRY_BYTE, left, 0, nullptr), where);
      expect_ok(ferry_wait(&request), where);
      out.expect(pattern(bytes, left), where);

      const Reduction sum{FERRY_INT32, FERRY_SUM, count};
      Bytes values(bytes);
      sum.write_input(values.data(), count, rank);
      const Buffer terms(values, Memory::device);
      driver::copy_late(message.data(), terms.data(), bytes, producer);
      expect_ok(ferry_all_reduce(on, message.data(), out.data(), count, sum.dtype, sum.op, nullptr),
                where);
      sum.write_result(values.data(), count, size);
      out.expect(values, where);
    }
  }

  // The stream adds to `value` before each call. Repeats, which are the calls that may be hurried.
  void expect_host_memory_to_follow(int32_t& value, void* producer, Where where = {}) const {
    const auto add_late = [&] {
      driver::run_late([](void* at) { *static_cast<int32_t*>(at) += 100; }, &value, producer);
    };
    for (int32_t repeat = 0; repeat < 3; ++repeat) {
      int32_t got = -1;
      value = repeat + rank;
      add_late();
      expect_ok(ferry_all_reduce(comm, &value, &got, 1, FERRY_INT32, FERRY_MAX, nullptr), where);
      EXPECT_EQ(got, 100 + repeat + size - 1);
      add_late();
      ferry_request request = nullptr;
      expect_ok(ferry_irecv(comm, &got, 1, FERRY_INT32, left, 0, nullptr, &request), where);
      expect_ok(ferry_send(comm, &value, 1, FERRY_INT32, right, 0), where);
      expect_ok(ferry_wait(&request), where);
      EXPECT_EQ(got, 200 + repeat + left);
      driver::synchronize(producer);
    }
  }

  void* stream = nullptr;
};

TEST_F(Cuda, CallsFollowTheLegacyStreamByDefault) { expect_to_follow(comm, nullptr); }

TEST_F(Cuda, CallsFollowTheCommunicatorsStream) {
  expect_ok(ferry_comm_set_stream(comm, stream));
  expect_to_follow(comm, stream);
  expect_ok(ferry_comm_set_stream(comm, nullptr));
  expect_to_follow(comm, nullptr);
}

TEST_F(Cuda, PinnedMemoryFollowsTheLegacyStream) {
  auto* pinned = static_cast<int32_t*>(driver::allocate_pinned(sizeof(int32_t)));
  expect_host_memory_to_follow(*pinned, nullptr);
  driver::release_pinned(pinned);
}

TEST_F(Cuda, OrdinaryMemoryFollowsTheCommunicatorsStream) {
  int32_t ordinary = 0;
  expect_ok(ferry_comm_set_stream(comm, stream));
  expect_host_memory_to_follow(ordinary, stream);
  expect_ok(ferry_comm_set_stream(comm, nullptr));
}

TEST_F(Cuda, ChildrenInheritTheStream) {
  ferry_comm child = nullptr;
  expect_ok(ferry_comm_set_stream(comm, stream));
  expect_ok(ferry_comm_split(comm, 0, 0, &child));
  expect_ok(ferry_comm_set_stream(comm, nullptr));
  expect_to_follow(child, stream);
  expect_ok(ferry_comm_destroy(child));
}

// The message is there already, and the stream still has to write where it will go.
TEST_F(Cuda, AReceiveWaitsForTheStreamItWasPostedWith) {
  for (const size_t bytes : {size_t{8}, size_t{600'000}}) {
    const Buffer stale(pattern(bytes, rank, 1), Memory::device);
    const Buffer out(blank(bytes), Memory::device);
    Send send(comm, bytes, right, 0);
    barrier();
    ferry_request request = nullptr;
    expect_ok(ferry_comm_set_stream(comm, stream));
    driver::copy_late(out.data(), stale.data(), bytes, stream);
    expect_ok(ferry_irecv(comm, out.data(), bytes, FERRY_BYTE, left, 0, nullptr, &request));
    expect_ok(ferry_comm_set_stream(comm, nullptr));
    expect_ok(ferry_wait(&request));
    driver::synchronize(stream);
    out.expect(pattern(bytes, left));
    send.finish();
  }
}

// The request is used three times over, and must keep nothing from one to the next.
TEST_F(Cuda, CancellingAReceiveThatFailedBehindItsStreamSpoilsNoLaterOne) {
  ferry_comm doomed = nullptr;
  expect_ok(ferry_comm_split(comm, rank, 0, &doomed));
  const Buffer stale(pattern(8, rank), Memory::device);
  const Buffer out(blank(8), Memory::device);
  ferry_request request = nullptr;
  int cancelled = 0;
  int8_t unsent = 0;
  expect_ok(ferry_irecv(doomed, &unsent, 1, FERRY_INT8, 0, 0, nullptr, &request));
  expect_ok(ferry_cancel(&request, &cancelled));
  EXPECT_EQ(cancelled, 1);

  expect_ok(ferry_comm_set_stream(doomed, stream));
  driver::copy_late(out.data(), stale.data(), 8, stream);
  expect_ok(ferry_irecv(doomed, out.data(), 8, FERRY_BYTE, 0, 0, nullptr, &request));
  expect_ok(ferry_comm_abort(doomed, "for a test"));
  driver::synchronize(stream);
  barrier();
  expect_ok(ferry_cancel(&request, &cancelled));
  EXPECT_EQ(cancelled, 0);
  expect_error(ferry_wait(&request), FERRY_ERR_PEER_LOST, "for a test");
  expect_ok(ferry_comm_destroy(doomed));

  Receive receive(comm, 100, left, 0);
  Send(comm, 100, right, 0).finish();
  receive.finish(100, left, 0);
}

TEST_F(Cuda, ManagedMemory) {
  for (const Traits& traits : all_collectives) {
    check_blocking(comm, {.kind = traits.kind, .count = 3000, .memory = Memory::managed});
  }
  check_nonblocking(comm, {.count = large(MiB) / 4, .memory = Memory::managed});
}

TEST_F(Cuda, AThreadNeedsNoContextAndIsGivenNone) {
  for (const size_t count : {size_t{4}, size_t{150'000}}) {
    Collective collective(comm, {.count = count, .memory = Memory::device});
    std::thread([&] {
      const ferry_status status = collective.post(nullptr);
      EXPECT_EQ(driver::current_context(), nullptr);
      collective.verify(status);
    }).join();
  }
}

TEST_F(Cuda, TheCurrentContextIsLeftAlone) {
  Collective collective(comm, {.count = 150'000, .memory = Memory::device});
  void* const context = driver::current_context();
  ferry_request request = nullptr;
  expect_ok(collective.post(&request));
  EXPECT_EQ(driver::current_context(), context);
  const ferry_status status = ferry_wait(&request);
  EXPECT_EQ(driver::current_context(), context);
  collective.verify(status);
}

TEST_F(Cuda, AReusedAddressNeverYieldsOldData) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const size_t count = (600'000 + seed % 3 * 4096) / 4 / members;
    check_blocking(
        comm, {.kind = Kind::all_to_all, .count = count, .memory = Memory::device, .seed = seed});
  }
}

TEST_F(Cuda, DeviceMessagesTakeTheExpectedPath) {
  if (expected_path.empty() || size < 2) GTEST_SKIP() << "needs --expect-path and 2 ranks or more";
  const std::string other_path = expected_path == "staged" ? "ucx-cuda" : "staged";
  const Buffer in(pattern(MiB, rank), Memory::device);
  const Buffer out(blank(MiB), Memory::device);
  const uint64_t by_expected = messages_by(expected_path);
  const uint64_t by_other = messages_by(other_path);
  ferry_request request = nullptr;
  expect_ok(ferry_isend(comm, in.data(), MiB, FERRY_BYTE, right, 0, &request));
  expect_ok(ferry_recv(comm, out.data(), MiB, FERRY_BYTE, left, 0, nullptr));
  expect_ok(ferry_wait(&request));
  out.expect(pattern(MiB, left));
  EXPECT_GT(messages_by(expected_path), by_expected);
  EXPECT_EQ(messages_by(other_path), by_other);
}

}  // namespace
}  // namespace ranks
