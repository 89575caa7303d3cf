// Stream memory operations.
#include <atomic>
#include <chrono>

#include "fixture.hpp"

namespace checks {
namespace {

using namespace std::chrono_literals;
using Values = Driver;

// With no call to the driver.
template <typename Word>
bool turns_up(Word& word, Word value) {
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  while (std::atomic_ref(word).load() != value) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

TEST_F(Values, AWriteFollowsEarlierWorkAndNeedsNoPolling) {
  uint32_t* const words = pinned_words();
  CUdeviceptr mapped = 0;
  MUST(cuMemHostGetDevicePointer, &mapped, words, 0);
  CUstream stream = new_stream();
  MUST(cuMemcpyAsync, mapped + 4, filled(1), 4, stream);
  MUST(cuStreamWriteValue32, stream, mapped, 5, 0);
  ASSERT_TRUE(turns_up(words[0], 5U));
  EXPECT_EQ(words[1], 0x01010101);
  MUST(cuStreamWriteValue64, stream, mapped + 8, uint64_t{6} << 32, 0);
  EXPECT_TRUE(turns_up(*reinterpret_cast<uint64_t*>(words + 2), uint64_t{6} << 32));
}

TEST_F(Values, AWaitHoldsItsStreamAndComparesInACircle) {
  uint32_t* const words = pinned_words();
  CUstream stream = new_stream();
  words[0] = UINT32_MAX;
  MUST(cuStreamWaitValue32, stream, address(words), 1, CU_STREAM_WAIT_VALUE_GEQ);
  MUST(cuStreamWriteValue32, stream, address(words + 1), 1, 0);
  std::this_thread::sleep_for(30ms);
  EXPECT_EQ(TRY(cuStreamQuery, stream), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(std::atomic_ref(words[1]).load(), 0);
  std::atomic_ref(words[0]).store(2);
  EXPECT_TRUE(turns_up(words[1], 1U));
}

TEST_F(Values, NeedAlignedMemoryThatTheDriverKnows) {
  uint32_t pageable = 0;
  CUdeviceptr mapped = 0;
  EXPECT_EQ(TRY(cuMemHostGetDevicePointer, &mapped, &pageable, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(TRY(cuStreamWriteValue32, new_stream(), address(pinned_words()) + 1, 1, 0),
            CUDA_ERROR_INVALID_VALUE);
}

// The quickest of several, since the machine may be busy.
TEST_F(StandinOnly, AWriteRunsSoon) {
  uint32_t* const words = pinned_words();
  CUstream stream = new_stream();
  std::chrono::steady_clock::duration quickest = 1s;
  for (uint32_t value = 1; value <= 50; ++value) {
    const auto start = std::chrono::steady_clock::now();
    MUST(cuStreamWriteValue32, stream, address(words), value, 0);
    ASSERT_TRUE(turns_up(words[0], value));
    quickest = std::min(quickest, std::chrono::steady_clock::now() - start);
  }
  EXPECT_LT(quickest, 1ms);
}

}  // namespace
}  // namespace checks
