// What the test-only NCCL has been asked to do, for tests that find it with dlsym.
#pragma once

#include <atomic>
#include <cstdint>

struct NcclCounters {
  std::atomic<uint64_t> collectives, messages, groups, communicators, endings;
};
