// What the stand-in driver has been asked to do, for tests that find it with dlsym.
#pragma once

#include <atomic>
#include <cstdint>

struct StandinCounters {
  using Counter = std::atomic<uint64_t>;

  Counter copies, launches, event_records;
  Counter memory_operations;  // batches of writes and waits
  Counter finished_events;    // queries that said so; how many did not is a matter of timing
  Counter stream_queries;     // whether it is idle, whether it is being captured, and its context
  Counter pointer_queries;    // of attributes, of the range or of the allocation handle
  Counter context_switches;   // pushes and sets, on the main thread
  Counter synchronizations;   // calls that wait for an event or a stream
  Counter context_synchronizations;  // calls that may wait for the whole device
  Counter allocations;               // of memory, streams and events, and handles opened

  Counter ipc_copies;             // copies that touch memory opened from another process
  Counter host_copies;            // copies between host memory and device or managed memory
  Counter most_copies_in_flight;  // queued and not yet run; a high-water mark, which may be zeroed
  Counter module_loads;

  // If set, cuModuleLoadData calls it first, holding none of the driver's locks.
  std::atomic<void (*)()> on_module_load;
};

extern "C" [[gnu::visibility("default")]] StandinCounters standin_counters;
