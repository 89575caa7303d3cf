// The kernel that ends a call on a stream. After a failure it fills the outputs with all-ones
// bytes, which are NaN. It is one block, since it usually has nothing to do. Also compiles for the
// host.
#pragma once

#include "gpu/cuda/device_code.hpp"

namespace ferry::cuda {

inline constexpr const char* guard_kernel_name = "ferry_guard";

struct GuardArguments {
  static constexpr unsigned most_outputs = 16;
  struct Output {
    std::byte* data;
    uint64_t bytes;
  };

  // These three are in host memory. The last two are null unless the call ends here.
  const volatile uint32_t* failed;
  volatile uint32_t* replaying;
  volatile uint64_t* finished;
  uint32_t output_count;
  Output outputs[most_outputs];
};

FERRY_DEVICE void spoil_outputs(const GuardArguments& job, unsigned thread) {
  for (uint32_t i = 0; i < job.output_count; ++i) {
    std::byte* const data = job.outputs[i].data;
    const uint64_t bytes = job.outputs[i].bytes;
    const uint64_t to_boundary = (0 - reinterpret_cast<uintptr_t>(data)) % sizeof(Packet);
    const uint64_t head = to_boundary < bytes ? to_boundary : bytes;
    const uint64_t end = head + (bytes - head) / sizeof(Packet) * sizeof(Packet);
    if (thread < head) word_at<uint8_t>(data + thread) = 0xff;
    if (thread < bytes - end) word_at<uint8_t>(data + end + thread) = 0xff;
    for (uint64_t at = head + thread * sizeof(Packet); at < end;
         at += block_threads * sizeof(Packet))
      word_at<Packet>(data + at) = {{~0U, ~0U, ~0U, ~0U}};
  }
}

// For one thread, after all have spoiled their shares.
FERRY_DEVICE void end_call(const GuardArguments& job) {
  if (job.finished == nullptr) return;
  *job.replaying = 0;
  *job.finished = *job.finished + 1;
}

}  // namespace ferry::cuda
