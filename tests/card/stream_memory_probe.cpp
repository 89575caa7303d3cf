// Times a stream's round trip through the host by stream memory operations: the stream writes a
// value, the host answers, and the stream goes on. Then asks whether a stream that is waiting for a
// value holds up copies on other streams, as it does where they share a hardware queue.
#include <atomic>
#include <thread>

#include "support.hpp"

namespace card {
namespace {

struct Flags {
  alignas(64) std::atomic<uint32_t> from_stream{0};
  alignas(64) std::atomic<uint32_t> from_host{0};
};

double round_trip(Flags& flags, CUstream stream, int trips) {
  const uint32_t first = flags.from_host + 1;
  for (uint32_t value = first; value < first + static_cast<uint32_t>(trips); ++value) {
    check(cuStreamWriteValue32(stream, address(&flags.from_stream), value, 0));
    check(cuStreamWaitValue32(stream, address(&flags.from_host), value, CU_STREAM_WAIT_VALUE_GEQ));
  }
  const double time = microseconds_each(trips, [&] {
    while (flags.from_stream == flags.from_host) continue;
    ++flags.from_host;
  });
  check(cuStreamSynchronize(stream));
  return time;
}

// Each copy is tried behind a wait that has work queued after it.
int count_held_up(Flags& flags, CUstream waiting, const std::vector<CUstream>& others) {
  CUdeviceptr memory = 0;
  check(cuMemAlloc(&memory, 2 * sizeof flags));
  const auto copy = [&](CUstream stream) {
    check(cuMemcpyAsync(memory + sizeof flags, memory, sizeof flags, stream));
  };
  int held_up = 0;
  for (CUstream other : others) {
    copy(other);
    check(cuStreamSynchronize(other));
    check(cuStreamWaitValue32(waiting, address(&flags.from_host), flags.from_host + 1,
                              CU_STREAM_WAIT_VALUE_GEQ));
    copy(waiting);
    copy(other);
    cuStreamQuery(other);
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    held_up += cuStreamQuery(other) == CUDA_ERROR_NOT_READY;
    ++flags.from_host;
    check(cuCtxSynchronize());
  }
  return held_up;
}

int probe() {
  const std::string gpu = use_first_gpu();
  void* pinned = nullptr;
  check(cuMemHostAlloc(&pinned, sizeof(Flags), CU_MEMHOSTALLOC_DEVICEMAP));
  Flags& flags = *new (pinned) Flags;
  CUstream stream = make_stream();
  std::vector<double> times(5);
  for (double& time : times) time = round_trip(flags, stream, 100);
  std::vector<CUstream> others(16);
  std::generate(others.begin(), others.end(), make_stream);

  const char* connections = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  std::printf("CUDA_DEVICE_MAX_CONNECTIONS %s: a round trip takes %.1f us\n",
              connections != nullptr ? connections : "unset", median(times));
  std::fflush(stdout);
  std::printf("a waiting stream holds up %d of %zu others\n", count_held_up(flags, stream, others),
              others.size());
  return 0;
}

}  // namespace
}  // namespace card

int main() { return card::run_program("stream-memory-probe", card::probe); }
