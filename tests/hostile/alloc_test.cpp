// ferry_alloc at the edges of a process's life and rights. `ranks-test --alloc` moves data with it.
#include <ferry/alloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "session.hpp"

namespace ranks {
namespace {

class Allocation {
 public:
  explicit Allocation(size_t bytes, int label = 0) : bytes_(bytes), label_(label) {
    expect_ok(ferry_alloc(bytes, &data_));
    was_zero = std::all_of(begin(), begin() + bytes, [](uint8_t byte) { return byte == 0; });
    write_pattern(begin(), bytes, static_cast<uint64_t>(label));
  }
  ~Allocation() { expect_ok(ferry_free(data_)); }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  uint8_t* begin() const { return static_cast<uint8_t*>(data_); }
  bool holds(int label) const {
    Bytes expected(bytes_);
    write_pattern(expected.data(), bytes_, static_cast<uint64_t>(label));
    return std::equal(expected.begin(), expected.end(), begin());
  }
  bool is_intact() const { return holds(label_); }

  bool was_zero;

 private:
  void* data_ = nullptr;
  size_t bytes_;
  int label_;
};

// Each way in turn, and then both at once. Gives how many messages were copied through a mapping.
uint64_t trade(const Session& session, int label) {
  constexpr size_t bytes = 300'000;
  const uint64_t before = messages_by("mapped");
  const int peer = 1 - session.rank;
  const Allocation sent(bytes, label + session.rank);
  for (const int sender : {0, 1, -1}) {
    const Allocation received(bytes, -1);
    const bool sends = sender != peer;
    const bool receives = sender != session.rank;
    const std::array<ferry_p2p, 2> ops = {
        {{FERRY_SEND, sent.begin(), bytes, FERRY_BYTE, peer, 0, nullptr, nullptr, {}},
         {FERRY_RECV, received.begin(), bytes, FERRY_BYTE, peer, 0, nullptr, nullptr, {}}}};
    expect_ok(ferry_batch_isend_irecv(session.world, &ops[sends ? 0 : 1], sends && receives ? 2 : 1,
                                      nullptr));
    EXPECT_TRUE(received.holds(receives ? label + peer : -1)) << "sender " << sender;
  }
  return messages_by("mapped") - before;
}

TEST(Alloc, GivesZeroedPagesThatNeverOverlap) {
  const Session session;
  std::mt19937 random(1);
  std::array<std::optional<Allocation>, 16> held;
  for (int turn = 0; turn < 400; ++turn) {
    std::optional<Allocation>& place = held[random() % held.size()];
    EXPECT_TRUE(!place || place->is_intact());
    place.emplace(1 + random() % (40 * KiB), turn);
    EXPECT_TRUE(place->was_zero);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(place->begin()) % 4096, 0U);
  }
}

// Long buffers leave gaps before them, which short ones fill.
TEST(Alloc, LongAndShortBuffersNeverOverlap) {
  const Session session;
  std::mt19937 random(2);
  std::array<std::optional<Allocation>, 6> held;
  for (int turn = 0; turn < 30; ++turn) {
    std::optional<Allocation>& place = held[random() % held.size()];
    EXPECT_TRUE(!place || place->is_intact());
    place.emplace(random() % (300 * KiB) + (random() % 3 == 0 ? 2 * MiB : 1), turn);
    EXPECT_TRUE(place->was_zero);
  }
  for (const auto& place : held) EXPECT_TRUE(!place || place->is_intact());
}

// Whether the kernel has such a page to give is not for a test to say.
TEST(Alloc, StartsALongBufferWhereAHugePageCan) {
  const std::string folder = "/sys/kernel/mm/transparent_hugepage/";
  if (read_file(folder + "hpage_pmd_size") != "2097152\n" ||
      read_file(folder + "enabled").find("[never]") != std::string::npos) {
    GTEST_SKIP() << "no huge pages of 2 MiB";
  }
  const Session session;
  const Allocation before(100);
  const Allocation buffer(2 * MiB + 1);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.begin()) % (2 * MiB), 0U);
}

TEST(Alloc, RefusesBadArguments) {
  void* buffer = &buffer;
  expect_error(ferry_alloc(8, &buffer), FERRY_ERR_INVALID, "not running");
  EXPECT_EQ(buffer, nullptr);
  const Session session;
  expect_invalid(ferry_alloc(8, nullptr), "buffer");
  expect_invalid(ferry_alloc(SIZE_MAX, &buffer), "bytes");
  expect_error(ferry_alloc(size_t{1} << 60, &buffer), FERRY_ERR_SYSTEM, "cannot allocate");
  expect_ok(ferry_alloc(0, &buffer));
  EXPECT_EQ(buffer, nullptr);
  expect_ok(ferry_free(nullptr));
  expect_invalid(ferry_free(&buffer), "buffer");
  expect_ok(ferry_alloc(8, &buffer));
  expect_invalid(ferry_free(static_cast<char*>(buffer) + 1), "buffer");
  expect_ok(ferry_free(buffer));
  expect_invalid(ferry_free(buffer), "buffer");
}

TEST(Alloc, ALimitOnFilesIsAnErrorAndNotASignal) {
  const Session session;
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{MiB, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tight);
  void* buffer = nullptr;
  const ferry_status status = ferry_alloc(2 * MiB, &buffer);
  setrlimit(RLIMIT_FSIZE, &usual);
  expect_error(status, FERRY_ERR_SYSTEM, "ulimit -f");
}

TEST(Alloc, IsCopiedOnceAsTheHeapGrowsAndAcrossRestarts) {
  const Setting near("FERRY_STREAMING_STORES", "off");
  std::optional<Session> session(std::in_place);
  const Allocation lasting(5000, 7);
  EXPECT_EQ(trade(*session, 10), 4U);
  void* ballast = nullptr;  // pushes later buffers past what the peer has mapped
  expect_ok(ferry_alloc(70 * MiB, &ballast));
  EXPECT_EQ(trade(*session, 20), 4U);
  session.emplace();
  EXPECT_EQ(trade(*session, 30), 4U);
  session.reset();
  EXPECT_TRUE(lasting.is_intact());
  expect_ok(ferry_free(ballast));
}

TEST(Alloc, ActsAsOrdinaryMemoryWhereItCannotBeMapped) {
  for (const int shy : {0, 1, -1}) {
    if (shy < 0 || shy == launcher_rank()) prctl(PR_SET_DUMPABLE, 0);
    const Session session;
    trade(session, 40);
    const uint64_t mapped = trade(session, 50);
    EXPECT_TRUE(shy >= 0 || mapped == 0) << mapped;
    session.barrier();
    prctl(PR_SET_DUMPABLE, 1);
  }
}

TEST(Alloc, AShortSendStillNeedsNoReceive) {
  const Session session;
  constexpr size_t bytes = 200'000;
  const int peer = 1 - session.rank;
  const Allocation sent(bytes, session.rank);
  const Allocation received(bytes);
  expect_ok(ferry_comm_set_timeout(session.world, 20));
  expect_ok(ferry_send(session.world, sent.begin(), bytes, FERRY_BYTE, peer, 0));
  expect_ok(ferry_recv(session.world, received.begin(), bytes, FERRY_BYTE, peer, 0, nullptr));
  EXPECT_TRUE(received.holds(peer));
}

TEST(Alloc, AChildCannotFreeItsParentsMemory) {
  std::optional<Session> session(std::in_place);
  const Allocation parents(10'000, 3);
  session.reset();
  const pid_t child = fork();
  if (child == 0) _exit(ferry_free(parents.begin()) == FERRY_ERR_INVALID ? 0 : 1);
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(parents.is_intact());
}

}  // namespace
}  // namespace ranks
