// Each kind of device memory takes its path, intact and in few copies. --expect-path says what the
// link can do for plain memory.
#include <ferry/inspect.h>

#include <deque>

#include "fixture.hpp"

namespace ranks {
namespace {

class Routes : public DeviceTest {
 protected:
  static bool is_direct() { return expected_path == "ucx-cuda"; }

  // The paths under which this rank has counted a message since.
  static std::string paths_since(const std::array<uint64_t, 3>& before) {
    std::string names;
    for (size_t i = 0; i < paths.size(); ++i) {
      if (messages_by(paths[i]) > before[i])
        names += std::string(names.empty() ? "" : " ") + paths[i];
    }
    return names;
  }
  static std::array<uint64_t, 3> counts() {
    return {messages_by(paths[0]), messages_by(paths[1]), messages_by(paths[2])};
  }

  static constexpr std::array<const char*, 3> paths = {"relayed", "staged", "ucx-cuda"};
};

TEST_F(Routes, EveryPairOfKindsArrivesByItsPath) {
  for (const auto& [from_name, from] : device_memories) {
    for (const auto& [to_name, to] : device_memories) {
      for (const size_t bytes : {size_t{8}, 64 * KiB + 1, 8 * MiB + 5}) {
        SCOPED_TRACE(std::string(from_name) + " to " + to_name + ", " + std::to_string(bytes));
        const auto before = counts();
        transfer(bytes, from, to);
        const bool plain = from == Memory::device && to == Memory::device;
        const char* const direct = plain ? "ucx-cuda" : bytes == 8 ? "staged" : "relayed ucx-cuda";
        EXPECT_EQ(paths_since(before), is_direct() ? direct : "staged");
      }
    }
  }
}

TEST_F(Routes, EveryKindGoesToAndFromTheHost) {
  for (const auto& [name, memory] : device_memories) {
    SCOPED_TRACE(name);
    transfer(3 * MiB + 1, memory, Memory::host);
    transfer(3 * MiB + 1, Memory::host, memory);
  }
}

// UCX's copies count too.
TEST_F(Routes, ALongTransferMakesFewCopiesAndKeepsSeveralInFlight) {
  StandinCounters* const counters = standin();
  if (counters == nullptr) GTEST_SKIP() << "needs the stand-in's counters";
  constexpr size_t bytes = 64 * MiB;
  const Bytes data = pattern(bytes, 0);
  for (const auto& [name, memory] : device_memories) {
    SCOPED_TRACE(name);
    const Buffer buffer(rank == 0 ? data : blank(bytes), memory);
    barrier();
    counters->copies = counters->ipc_copies = counters->host_copies = 0;
    counters->most_copies_in_flight = 0;
    barrier();
    expect_ok(rank == 0 ? ferry_send(comm, buffer.data(), bytes, FERRY_BYTE, 1, 0)
                        : ferry_recv(comm, buffer.data(), bytes, FERRY_BYTE, 0, 0, nullptr));
    EXPECT_LE(counters->copies, 64);
    EXPECT_EQ(counters->host_copies == 0, is_direct());
    // The receiver's copies come as fast as the link brings their bytes.
    if (rank == 0 && counters->copies > 1) {
      EXPECT_GT(counters->most_copies_in_flight, 1);
    }
    uint64_t by_ipc = counters->ipc_copies;
    expect_ok(ferry_all_reduce(comm, &by_ipc, &by_ipc, 1, FERRY_UINT64, FERRY_SUM, nullptr));
    EXPECT_EQ(by_ipc > 0, is_direct());
    buffer.expect(data);
  }
}

TEST_F(Routes, ManyRelaysInBothDirectionsShareTheBuffers) {
  std::deque<Buffer> outgoing, incoming;
  std::vector<ferry_p2p> batch;
  for (int tag = 0; tag < 12; ++tag) {
    const size_t bytes = 1 + mix(static_cast<uint64_t>(tag)) % (12 * MiB);
    const auto kind = [&](uint64_t side) {
      return device_memories[mix(side, static_cast<uint64_t>(tag), rank) % 4].memory;
    };
    void* in = outgoing.emplace_back(pattern(bytes, rank, tag), kind(0)).data();
    void* out = incoming.emplace_back(blank(bytes), kind(1)).data();
    batch.push_back({FERRY_SEND, in, bytes, FERRY_BYTE, right, tag, {}, {}, {}});
    batch.push_back({FERRY_RECV, out, bytes, FERRY_BYTE, left, tag, {}, {}, {}});
  }
  expect_ok(ferry_batch_isend_irecv(comm, batch.data(), batch.size(), nullptr));
  for (int tag = 0; const Buffer& buffer : incoming)
    buffer.expect(pattern(buffer.size(), left, tag++));
}

// The buffers are freed at once, so a late copy would fault.
TEST_F(Routes, AnAbortAtAnyPointLeavesTheBuffersAlone) {
  constexpr size_t bytes = 40 * MiB;
  const Bytes data = pattern(bytes, 0);
  for (int round = 0; round < 8; ++round) {
    ferry_comm doomed = nullptr;
    ASSERT_TRUE(expect_ok(ferry_comm_dup(comm, &doomed)));
    const Buffer buffer(data, Memory::mapped);
    barrier();
    ferry_request request = nullptr;
    const ferry_status posted =
        rank == 0 ? ferry_isend(doomed, buffer.data(), bytes, FERRY_BYTE, 1, 0, &request)
                  : ferry_irecv(doomed, buffer.data(), bytes, FERRY_BYTE, 0, 0, nullptr, &request);
    for (int polls = 0; polls < round * round; ++polls) barrier();
    if (rank == round % 2) expect_ok(ferry_comm_abort(doomed, "a test"));
    const ferry_status status = posted == FERRY_OK ? ferry_wait(&request) : posted;
    EXPECT_TRUE(status == FERRY_OK || status == FERRY_ERR_PEER_LOST) << ferry_last_error();
    expect_ok(ferry_comm_destroy(doomed));
  }
  transfer(bytes, Memory::mapped, Memory::pooled);
}

TEST_F(Routes, ALongCallOnGpusTakesFewerMessagesThanWithAHostRank) {
  constexpr size_t count = 6 * MiB;
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i)
    values[i] = static_cast<double>(mix(i, static_cast<uint64_t>(rank)) % 100'000) / 7;
  const Bytes input = encode_reals(FERRY_FLOAT32, values);
  const auto messages_of = [&](Memory memory, Bytes& result) {
    const Buffer buffer(input, memory);
    const auto before = counts();
    expect_ok(ferry_all_reduce(comm, buffer.data(), buffer.data(), count, FERRY_FLOAT32, FERRY_SUM,
                               nullptr));
    result = buffer.read();
    return counts()[1] + counts()[2] - before[1] - before[2];
  };
  Bytes mixed, on_gpus;
  const uint64_t with_a_host = messages_of(rank == 0 ? Memory::device : Memory::host, mixed);
  const uint64_t without = messages_of(Memory::device, on_gpus);
  EXPECT_EQ(without, 4);
  EXPECT_EQ(with_a_host, rank == 0 ? 24 : 0);
  EXPECT_TRUE(mixed == on_gpus);
}

}  // namespace
}  // namespace ranks
