// Ferry beside an application that captures graphs, resets the device and makes contexts.
#include <ferry/reducer.h>

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "fixture.hpp"

namespace ranks {
namespace {

using namespace std::chrono_literals;

// An all_reduce of one int32 for each 4 bytes, which gives `position + 1`.
class Sum {
 public:
  Sum(ferry_comm comm, size_t bytes, Memory memory)
      : comm_(comm), count_(bytes / 4), buffer_(values(ferry_rank(comm)), memory) {}

  ferry_status post(ferry_request* request = nullptr) const {
    return ferry_all_reduce(comm_, buffer_.data(), buffer_.data(), count_, FERRY_INT32, FERRY_SUM,
                            request);
  }
  void verify(Where where = {}) const { buffer_.expect(values(2), where); }
  void run(Where where = {}) const {
    if (expect_ok(post(), where)) verify(where);
  }

 private:
  // Rank 0's, rank 1's, or the result.
  Bytes values(int whose) const {
    std::vector<int32_t> all(count_);
    for (int32_t i = 0; int32_t & value : all)
      value = std::array{i, 1, i + 1}[static_cast<size_t>(whose)], ++i;
    return bytes_of(all);
  }

  ferry_comm comm_;
  size_t count_;
  Buffer buffer_;
};

// In the global mode, which forbids other threads to allocate or to query events.
class Capture {
 public:
  explicit Capture(unsigned stream_flags) {
    check(cuStreamCreate(&stream_, stream_flags));
    check(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL));
  }
  CUresult end() const {
    CUgraph graph = nullptr;
    const CUresult result = cuStreamEndCapture(stream_, &graph);
    if (graph != nullptr) check(cuGraphDestroy(graph));
    check(cuStreamDestroy(stream_));
    return result;
  }

 private:
  CUstream stream_ = nullptr;
};

using Kernels = DeviceTest;
using Guest = DeviceTest;
using Reset = DeviceTest;
using OldDriver = DeviceTest;

// It must be the first to launch a kernel.
TEST_F(Kernels, LoadOnceWhileOtherThreadsCanCallFerry) {
  StandinCounters* const counters = standin();
  if (counters == nullptr) GTEST_SKIP() << "needs the stand-in's hook";
  transfer(MiB, Memory::device, Memory::device);
  ASSERT_EQ(counters->module_loads, 0) << "a copy needs no kernel";
  static std::future<int> caller;
  static std::atomic<bool> got_in;
  counters->on_module_load = [] {
    caller = std::async(std::launch::async, [] { return ferry_comm_set_timeout(world, 60) + 0; });
    got_in = caller.wait_for(10s) == std::future_status::ready;
  };
  Sum(comm, MiB, Memory::device).run();
  EXPECT_TRUE(got_in);

  // A reducer has a stream of its own.
  const Buffer first(Bytes(KiB), Memory::device), second(Bytes(KiB), Memory::device);
  const std::array<ferry_tensor, 2> gradients = {
      {{first.data(), KiB / 4, FERRY_FLOAT32, 0, {}, {}, 0},
       {second.data(), KiB / 4, FERRY_FLOAT32, 0, {}, {}, 0}}};
  ferry_reducer reducer = nullptr;
  ASSERT_TRUE(expect_ok(ferry_reducer_create(comm, gradients.data(), 2, nullptr, &reducer)));
  expect_ok(ferry_reducer_begin(reducer));
  for (size_t i = 0; i < 2; ++i) expect_ok(ferry_reducer_mark_ready(reducer, i));
  expect_ok(ferry_reducer_finish(reducer));
  expect_ok(ferry_reducer_destroy(reducer));
  EXPECT_EQ(counters->module_loads, 1);
  counters->on_module_load = nullptr;
}

TEST_F(Guest, ACaptureSurvivesCallsThatAdvanceInTheBackground) {
  const Signals signals(comm);
  for (const auto& [name, memory] : device_memories) {
    SCOPED_TRACE(name);
    const Sum sum(comm, 6 * MiB, memory);
    ferry_request request = nullptr;
    if (rank == 0) {
      expect_ok(sum.post(&request));
      const Capture capture(CU_STREAM_NON_BLOCKING);
      signals.raise(std::string("capturing ") + name);
      EXPECT_TRUE(signals.await(std::string("summed ") + name));
      EXPECT_EQ(capture.end(), CUDA_SUCCESS);
      expect_ok(ferry_wait(&request));
    } else {
      EXPECT_TRUE(signals.await(std::string("capturing ") + name));
      expect_ok(sum.post());
      signals.raise(std::string("summed ") + name);
    }
    sum.verify();
  }
}

TEST_F(Guest, ACaptureSurvivesACallOnItsOwnThread) {
  const Sum sum(comm, 20 * MiB, Memory::pooled);
  const Capture capture(CU_STREAM_NON_BLOCKING);
  expect_ok(sum.post());
  EXPECT_EQ(capture.end(), CUDA_SUCCESS);
  sum.verify();
  auto mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  check(cuThreadExchangeStreamCaptureMode(&mode));
  EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

TEST_F(Guest, TheLegacyStreamIsRefusedWhileABlockingStreamIsCaptured) {
  const Sum sum(comm, KiB, Memory::device);
  const Capture capture(CU_STREAM_DEFAULT);
  expect_error(sum.post(), FERRY_ERR_UNSUPPORTED, "legacy stream.*ferry_comm_set_stream");
  EXPECT_EQ(capture.end(), CUDA_SUCCESS);
  sum.run();
}

TEST_F(Guest, ABufferOfAnotherContextIsRefusedByName) {
  CUcontext other = nullptr;
  CUdeviceptr memory = 0;
#if CUDA_VERSION >= 13000
  check(cuCtxCreate(&other, nullptr, 0, 0));
#else
  check(cuCtxCreate(&other, 0, 0));
#endif
  check(cuMemAlloc(&memory, KiB));
  auto* const buffer = reinterpret_cast<void*>(memory);
  expect_error(ferry_all_reduce(comm, buffer, buffer, 8, FERRY_INT32, FERRY_SUM, nullptr),
               FERRY_ERR_UNSUPPORTED, "cuCtxCreate.*primary context");
  check(cuCtxDestroy(other));
  Sum(comm, KiB, Memory::device).run();
}

// These leave UCX's direct path off for good, so they run in a job of their own.
TEST_F(Reset, BetweenCallsIsHarmless) {
  for (const int resetting : {0, 1, 0}) {
    for (const auto& [name, memory] : device_memories) Sum(comm, 3 * MiB, memory).run();
    if (rank == resetting) check(cuDevicePrimaryCtxReset(0));
    barrier();
    card::use_first_gpu();
  }
  Sum(comm, 3 * MiB, Memory::device).run();
}

TEST_F(Reset, BeforeFinalizeIsHarmless) {
  for (const auto& [name, memory] : device_memories) Sum(comm, 3 * MiB, memory).run();
  check(cuDevicePrimaryCtxReset(0));
}

TEST_F(OldDriver, CopiesButNamesBothVersionsWhenAskedForAKernel) {
  int version = 0;
  check(cuDriverGetVersion(&version));
  if (version / 1000 >= CUDA_VERSION / 1000) GTEST_SKIP() << "needs an older driver";
  transfer(MiB, Memory::device, Memory::device);
  const auto text = [](int number) {
    return std::to_string(number / 1000) + "\\." + std::to_string(number % 1000 / 10);
  };
  expect_error(Sum(comm, KiB, Memory::device).post(), FERRY_ERR_UNSUPPORTED,
               "built with CUDA " + text(CUDA_VERSION) + ".* is for CUDA " + text(version));
}

}  // namespace
}  // namespace ranks
