// Stream capture.
#include <functional>

#include "fixture.hpp"

namespace checks {
namespace {

constexpr auto global = CU_STREAM_CAPTURE_MODE_GLOBAL;
constexpr auto thread_only = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
constexpr auto relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
constexpr CUresult forbidden = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;

class Capturing : public Driver {
 protected:
  using Call = std::function<CUresult()>;

  void SetUp() override {
    Driver::SetUp();
    stream = new_stream();
  }

  // Makes the call during a capture, which must be spoiled if and only if the call fails.
  CUresult during(CUstreamCaptureMode mode, const Call& call) {
    MUST(cuStreamBeginCapture, stream, mode);
    const CUresult result = call();
    CUgraph graph = nullptr;
    EXPECT_EQ(TRY(cuStreamEndCapture, stream, &graph),
              result == CUDA_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    if (graph != nullptr) MUST(cuGraphDestroy, graph);
    return result;
  }

  static Call in_mode(CUstreamCaptureMode mode, const Call& call) {
    return [=] {
      CUstreamCaptureMode exchanged = mode;
      MUST(cuThreadExchangeStreamCaptureMode, &exchanged);
      const CUresult result = call();
      MUST(cuThreadExchangeStreamCaptureMode, &exchanged);
      return result;
    };
  }

  Call elsewhere(CUstreamCaptureMode mode, const Call& call) {
    return [=, this] {
      CUresult result = CUDA_SUCCESS;
      std::thread([&] {
        MUST(cuCtxSetCurrent, context);
        result = in_mode(mode, call)();
      }).join();
      return result;
    };
  }

  void expect_unsafe(const Call& call) {
    EXPECT_EQ(during(global, elsewhere(global, call)), forbidden);
    EXPECT_EQ(during(global, elsewhere(thread_only, call)), CUDA_SUCCESS);
    EXPECT_EQ(during(global, elsewhere(relaxed, call)), CUDA_SUCCESS);
    EXPECT_EQ(during(thread_only, elsewhere(global, call)), CUDA_SUCCESS);
    EXPECT_EQ(during(thread_only, call), forbidden);
    EXPECT_EQ(during(global, in_mode(thread_only, call)), forbidden);
    EXPECT_EQ(during(global, in_mode(relaxed, call)), CUDA_SUCCESS);
    EXPECT_EQ(during(relaxed, call), CUDA_SUCCESS);
  }

  CUstream stream = nullptr;
};

TEST_F(Capturing, AGraphRunsOnlyWhenLaunchedAndEachTime) {
  const CUdeviceptr source = filled(1);
  const CUdeviceptr target = filled(0);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  CUstreamCaptureStatus status{};
  MUST(cuStreamBeginCapture, stream, global);
  MUST(cuMemcpyAsync, target, source, 2, stream);
  MUST(cuMemsetD8Async, target + 1, 9, 1, stream);
  MUST(cuStreamIsCapturing, stream, &status);
  MUST(cuStreamEndCapture, stream, &graph);
  EXPECT_EQ(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  MUST(cuGraphInstantiateWithFlags, &executable, graph, 0);
  MUST(cuGraphDestroy, graph);
  MUST(cuStreamSynchronize, stream);
  EXPECT_EQ(fetch(target, 2), Bytes(2, 0));
  for (const unsigned char value : Bytes{2, 3}) {
    fill(source, value, 2);
    MUST(cuGraphLaunch, executable, stream);
    MUST(cuStreamSynchronize, stream);
    EXPECT_EQ(fetch(target, 2), (Bytes{value, 9}));
  }
  MUST(cuGraphExecDestroy, executable);
}

TEST_F(Capturing, AllocatingIsUnsafe) {
  CUdeviceptr memory = 0;
  void* pinned = nullptr;
  expect_unsafe([&] { return TRY(cuMemAlloc, &memory, 64); });
  expect_unsafe([&] { return TRY(cuMemHostAlloc, &pinned, 64, 0); });
}

TEST_F(Capturing, FreeingIsUnsafe) {
  std::vector<CUdeviceptr> buffers(8);
  for (CUdeviceptr& buffer : buffers) buffer = filled(0, 64);
  size_t next = 0;
  expect_unsafe([&] { return TRY(cuMemFree, buffers.at(next++)); });
}

TEST_F(Capturing, WatchingAnEventIsUnsafe) {
  CUevent event = new_event();
  MUST(cuEventRecord, event, new_stream());
  MUST(cuEventSynchronize, event);
  expect_unsafe([&] { return TRY(cuEventQuery, event); });
  expect_unsafe([&] { return TRY(cuEventSynchronize, event); });
}

TEST_F(Capturing, WatchingAnotherStreamIsUnsafe) {
  CUstream other = new_stream();
  expect_unsafe([&] { return TRY(cuStreamQuery, other); });
  expect_unsafe([&] { return TRY(cuStreamSynchronize, other); });
}

TEST_F(Capturing, NoModeAllowsWatchingWhatIsCaptured) {
  EXPECT_EQ(during(relaxed, [&] { return TRY(cuStreamQuery, stream); }), forbidden);
  EXPECT_EQ(during(relaxed, [&] { return TRY(cuStreamSynchronize, stream); }), forbidden);
  EXPECT_EQ(during(relaxed, [&] { return TRY(cuCtxSynchronize); }), forbidden);
  CUevent event = new_event();
  const auto query_captured = [&] {
    MUST(cuEventRecord, event, stream);
    return TRY(cuEventQuery, event);
  };
  EXPECT_EQ(during(relaxed, query_captured), CUDA_ERROR_CAPTURED_EVENT);
}

TEST_F(Capturing, ABlockingStreamTakesTheLegacyStreamWithIt) {
  const CUdeviceptr memory = filled(0);
  const auto use_legacy = [&] { return TRY(cuMemsetD8Async, memory, 0, 1, nullptr); };
  EXPECT_EQ(during(relaxed, use_legacy), CUDA_SUCCESS);
  stream = new_stream(CU_STREAM_DEFAULT);
  EXPECT_EQ(during(relaxed, use_legacy), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  during(relaxed, [] {
    CUstreamCaptureStatus status{};
    EXPECT_EQ(TRY(cuStreamIsCapturing, nullptr, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return CUDA_SUCCESS;
  });
  EXPECT_EQ(TRY(cuStreamBeginCapture, nullptr, relaxed), forbidden);
}

TEST_F(Capturing, AStreamThatJoinsMustComeBack) {
  const CUdeviceptr memory = filled(0);
  CUstream side = new_stream();
  CUevent event = new_event();
  const auto branch_off = [&] {
    MUST(cuEventRecord, event, stream);
    MUST(cuStreamWaitEvent, side, event, 0);
    MUST(cuMemsetD8Async, memory, 0, 1, side);
  };
  const auto there_and_back = [&] {
    branch_off();
    MUST(cuEventRecord, event, side);
    return TRY(cuStreamWaitEvent, stream, event, 0);
  };
  EXPECT_EQ(during(global, there_and_back), CUDA_SUCCESS);
  CUgraph graph = nullptr;
  MUST(cuStreamBeginCapture, stream, global);
  branch_off();
  EXPECT_EQ(TRY(cuStreamEndCapture, stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

}  // namespace
}  // namespace checks
