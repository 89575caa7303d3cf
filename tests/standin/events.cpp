// Events.
#include "capture.hpp"
#include "handles.hpp"
#include "streams.hpp"

struct CUevent_st {
  standin::Owner owner;
  standin::Position recorded{};
};

namespace standin {
namespace {

Handles<CUevent_st>& events() { return immortal<Handles<CUevent_st>>(); }

// For those who ask whether it has happened, or wait until it has.
TaskPointer watched_task(CUevent event) {
  const Position& recorded = events().check(event).recorded;
  if (recorded.capture) recorded.capture->spoil(CUDA_ERROR_CAPTURED_EVENT);
  refuse_if_unsafe_locked();
  return recorded.last;
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuEventCreate(CUevent* event, unsigned) {
  ++standin_counters.allocations;
  return entry([&] { *event = events().add({Owner(current_context())}); });
}

CUresult cuEventDestroy(CUevent event) {
  return locked_entry([&] { events().destroy(event); });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  ++standin_counters.event_records;
  return locked_entry([&] {
    CUstream_st& stream = stream_of(handle);
    require(events().check(event).owner == stream.owner, CUDA_ERROR_INVALID_HANDLE);
    append(stream, {});
    event->recorded = stream.position;
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned) {
  return locked_entry([&] {
    CUstream_st& stream = stream_of(handle);
    const Position& recorded = events().check(event).recorded;
    if (stream.position.capture || recorded.capture) return join_capture(stream, recorded);
    append(stream, {}, recorded.last);
  });
}

CUresult cuEventQuery(CUevent event) {
  const CUresult result =
      locked_entry([&] { require(scheduler().poll(watched_task(event)), CUDA_ERROR_NOT_READY); });
  if (result == CUDA_SUCCESS) ++standin_counters.finished_events;
  return result;
}

CUresult cuEventSynchronize(CUevent event) {
  ++standin_counters.synchronizations;
  return entry([&] {
    Scheduler::Lock held = scheduler().lock();
    scheduler().wait(held, watched_task(event));
  });
}
