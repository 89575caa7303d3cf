// What the stand-in driver has been asked to do, for tests that find it with dlsym.
#pragma once

#include <atomic>
#include <cstdint>

struct StandinCounters {
  std::atomic<uint64_t> copies, launches, context_synchronizations;
  std::atomic<uint64_t> allocations;  // of memory, streams and events
};

extern "C" [[gnu::visibility("default")]] StandinCounters standin_counters;
