#include "fixture.hpp"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>

namespace ranks {
namespace {

constexpr std::array<size_t, 13> thresholds = {
    16,         // inline
    256,        // a tiny block
    528,        // inline
    4 * KiB,    // a tree's radix
    8 * KiB,    // a fragment; a wide round
    16 * KiB,   // a short vector
    32 * KiB,   // a fragment; whole inputs
    64 * KiB,   // eager; a small block
    128 * KiB,  // eager or single copy
    256 * KiB,  // eager or single copy
    512 * KiB,  // eager or single copy
    MiB,        // a long message
    4 * MiB,    // a segment
};

constexpr size_t quick_limit = 512 * KiB;

constexpr const char* usage =
    "usage: mpiexec -n N ranks-test [--quick] [--alloc]\n"
    "                               [--memory=host|device|managed|pooled|mapped|mixed]\n"
    "                               [--expect-path=staged|ucx-cuda] [GoogleTest's flags]\n";

bool read_flag(const std::string& flag) {
  std::map<std::string, Memory> memories = {{"--memory=host", Memory::host},
                                            {"--memory=mixed", Memory::mixed}};
  for (const auto& [name, memory] : device_memories)
    memories[std::string("--memory=") + name] = memory;
  if (flag == "--quick") {
    quick = true;
  } else if (flag == "--alloc") {
    uses_ferry_alloc = true;
  } else if (memories.contains(flag)) {
    default_memory = memories.at(flag);
  } else if (flag == "--expect-path=staged" || flag == "--expect-path=ucx-cuda") {
    expected_path = flag.substr(flag.find('=') + 1);
  } else {
    return false;
  }
  return true;
}

bool succeeded(ferry_status status) {
  if (status != FERRY_OK) std::fprintf(stderr, "ranks-test: %s\n", ferry_last_error());
  return status == FERRY_OK;
}

}  // namespace

std::vector<size_t> sizes_around_thresholds(size_t element_bytes) {
  std::vector<size_t> sizes = {element_bytes};
  for (const size_t threshold : thresholds) {
    if (quick && threshold > quick_limit) break;
    // The size before stands in for the lower side of a costly threshold.
    if (threshold <= 32 * KiB) sizes.push_back(threshold - element_bytes);
    if (threshold <= (quick ? 64 * KiB : MiB)) sizes.push_back(threshold);
    sizes.push_back(threshold + element_bytes);
  }
  return sizes;
}

size_t large(size_t bytes) { return quick ? std::min(bytes, quick_limit + 16 * KiB) : bytes; }

void RankTest::SetUp() { ASSERT_EQ(ferry_comm_dup(world, &comm), FERRY_OK) << ferry_last_error(); }

void RankTest::TearDown() {
  if (comm) expect_ok(ferry_comm_destroy(comm));
  const uint8_t failed = HasFailure();
  Bytes verdicts(members);
  if (!expect_ok(ferry_all_gather(world, &failed, verdicts.data(), 1, FERRY_UINT8, nullptr)))
    return;
  if (rank != 0) return;
  for (size_t other = 1; other < members; ++other) {
    if (verdicts[other]) ADD_FAILURE() << "failed on rank " << other;
  }
}

Send::Send(ferry_comm comm, size_t bytes, int peer, int tag, int label, Where where)
    : buffer(pattern(bytes, ferry_rank(comm), label)) {
  expect_ok(ferry_isend(comm, buffer.data(), bytes, FERRY_BYTE, peer, tag, &request), where);
}

Receive::Receive(ferry_comm comm, size_t room, int peer, int tag, Where where)
    : buffer(blank(room)) {
  expect_ok(ferry_irecv(comm, buffer.data(), room, FERRY_BYTE, peer, tag, &got, &request), where);
}

void Receive::finish(size_t bytes, int source, int tag, int label, Where where) {
  if (!expect_ok(ferry_wait(&request), where)) return;
  expect_message(got, source, tag, bytes, FERRY_OK, where);
  Bytes expected = pattern(bytes, source, label);
  expected.resize(buffer.size(), unwritten);
  buffer.expect(expected, where);
}

}  // namespace ranks

int main(int argc, char** argv) {
  using namespace ranks;
  start_harness(&argc, argv);
  if (!std::all_of(argv + 1, argv + argc, read_flag) ||
      (!expected_path.empty() && default_memory == Memory::host)) {
    std::fputs(usage, stderr);
    return 2;
  }
  if (testing::GTEST_FLAG(list_tests)) return RUN_ALL_TESTS();

  // Faulting in fresh pages for every large buffer would take most of the run.
  mallopt(M_MMAP_THRESHOLD, 32 * MiB);
  mallopt(M_TRIM_THRESHOLD, 256 * MiB);

  if (!succeeded(ferry_init(&world))) return give_verdict(false);
  const bool passed = RUN_ALL_TESTS() == 0;
  return give_verdict(succeeded(ferry_finalize()) && passed);
}
