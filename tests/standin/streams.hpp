// Streams, and queueing work in them.
#pragma once

#include <list>
#include <set>
#include <thread>

#include "contexts.hpp"
#include "scheduler.hpp"

namespace standin {

struct Capture;

// How far a stream has got, or had when an event was recorded in it.
struct Position {
  TaskPointer last;
  std::shared_ptr<Capture> capture;
  std::set<size_t> follows;  // the capture's nodes that come before
};

}  // namespace standin

struct CUstream_st {
  standin::Owner owner;
  bool blocking = false;        // ordered with the legacy stream
  CUstream implicit = nullptr;  // CU_STREAM_LEGACY or CU_STREAM_PER_THREAD, if it is one of those
  std::thread::id thread{};     // of a per-thread stream
  bool destroyed = false;
  standin::Position position{};
};

namespace standin {

// Queues work in the stream's order, or adds it to the stream's capture.
void submit(CUstream stream, Work work);
void synchronize(CUstream stream);
void synchronize_context(CUcontext context);
CUcontext context_of(CUstream stream);
// Refuses the legacy stream while a blocking one captures, as any use of it does.
bool is_capturing(CUstream stream);

inline Scheduler& scheduler() { return Scheduler::instance(); }

template <typename Body>
CUresult locked_entry(const Body& body) {
  return entry([&] {
    const Scheduler::Lock held = scheduler().lock();
    body();
  });
}

// These need the scheduler's lock.
std::list<CUstream_st>& streams();
CUstream_st& stream_of(CUstream handle);
void append(CUstream_st& stream, Work work, const TaskPointer& also_after = nullptr);

}  // namespace standin
