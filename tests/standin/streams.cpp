// Streams and events.
#include <array>

#include "scheduler.hpp"
#include "standin.hpp"

struct CUstream_st {
  CUcontext context = nullptr;
  bool blocking = false;  // ordered with the legacy stream
  standin::TaskPointer last;
};

struct CUevent_st {
  CUcontext context = nullptr;
  standin::TaskPointer recorded;
};

namespace standin {
namespace {

Scheduler& scheduler() { return Scheduler::instance(); }

std::list<CUstream_st>& streams() {
  static auto* const all = new std::list<CUstream_st>;
  return *all;
}

CUstream create(bool blocking) {
  return &streams().emplace_back(CUstream_st{current_context(), blocking, nullptr});
}

bool is_legacy(CUstream handle) { return handle == nullptr || handle == CU_STREAM_LEGACY; }

CUstream_st& stream_of(CUstream handle) {
  static std::array<CUstream, device_count> legacy;
  thread_local std::array<CUstream, device_count> per_thread;
  if (!is_legacy(handle) && handle != CU_STREAM_PER_THREAD) return *handle;
  CUstream& implicit =
      (is_legacy(handle) ? legacy : per_thread)[static_cast<size_t>(current_context()->device)];
  if (implicit == nullptr) implicit = create(true);
  return *implicit;
}

// The legacy stream waits for the blocking streams of its context, and they for it.
TaskPointer append(CUstream handle, std::function<void()> work, bool may_block = false,
                   const TaskPointer& also_after = nullptr) {
  CUstream_st& stream = stream_of(handle);
  auto task = std::make_shared<Task>();
  task->work = std::move(work);
  task->may_block = may_block;
  task->after = {stream.last, also_after};
  static std::array<TaskPointer, device_count>& last_legacy =
      *new std::array<TaskPointer, device_count>;
  TaskPointer& legacy = last_legacy[static_cast<size_t>(stream.context->device)];
  if (stream.blocking) task->after.push_back(legacy);
  if (is_legacy(handle)) {
    for (const CUstream_st& other : streams()) {
      if (other.context == stream.context && other.blocking) task->after.push_back(other.last);
    }
    legacy = task;
  }
  stream.last = task;
  scheduler().add(task);
  return task;
}

template <typename Body>
CUresult locked_entry(const Body& body) {
  return entry([&] {
    const Scheduler::Lock held = scheduler().lock();
    body();
  });
}

}  // namespace

void submit(CUstream stream, std::function<void()> work) {
  const Scheduler::Lock held = scheduler().lock();
  append(stream, std::move(work));
}

void synchronize(CUstream stream) {
  Scheduler::Lock held = scheduler().lock();
  scheduler().wait(held, append(stream, nullptr));
}

void synchronize_context(CUcontext context) {
  Scheduler::Lock held = scheduler().lock();
  std::vector<TaskPointer> ends;
  for (const CUstream_st& stream : streams()) {
    if (stream.context == context) ends.push_back(stream.last);
  }
  for (const TaskPointer& end : ends) scheduler().wait(held, end);
}

CUcontext context_of(CUstream stream) {
  const Scheduler::Lock held = scheduler().lock();
  return stream_of(stream).context;
}

}  // namespace standin

using namespace standin;

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  count(standin_counters.allocations);
  return locked_entry([&] { *stream = create((flags & CU_STREAM_NON_BLOCKING) == 0); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, 0);
}

// A stream with work left stays on the list, for those who wait for the whole context.
CUresult cuStreamDestroy(CUstream stream) {
  return locked_entry([&] {
    if (stream->last && !stream->last->done) return;
    streams().remove_if([&](const CUstream_st& other) { return &other == stream; });
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  count(standin_counters.stream_queries);
  return entry([&] { *context = context_of(stream); });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  count(standin_counters.stream_queries);
  return entry([&] {
    context_of(stream);
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuStreamQuery(CUstream stream) {
  count(standin_counters.stream_queries);
  return locked_entry(
      [&] { require(scheduler().poll(stream_of(stream).last), CUDA_ERROR_NOT_READY); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  count(standin_counters.synchronizations);
  return entry([&] { synchronize(stream); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return locked_entry([&] { append(stream, nullptr, false, event->recorded); });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return locked_entry([&] { append(stream, std::bind_front(function, data), true); });
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned) {
  return locked_entry(
      [&] { append(stream, std::bind_front(callback, stream, CUDA_SUCCESS, data), true); });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  count(standin_counters.allocations);
  return entry([&] { *event = new CUevent_st{current_context(), nullptr}; });
}

CUresult cuEventDestroy(CUevent event) {
  return locked_entry([&] { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  count(standin_counters.event_records);
  return locked_entry([&] {
    require(event->context == stream_of(stream).context, CUDA_ERROR_INVALID_HANDLE);
    event->recorded = append(stream, nullptr);
  });
}

CUresult cuEventQuery(CUevent event) {
  const CUresult result =
      locked_entry([&] { require(scheduler().poll(event->recorded), CUDA_ERROR_NOT_READY); });
  if (result == CUDA_SUCCESS) count(standin_counters.finished_events);
  return result;
}

CUresult cuEventSynchronize(CUevent event) {
  count(standin_counters.synchronizations);
  return entry([&] {
    Scheduler::Lock held = scheduler().lock();
    scheduler().wait(held, event->recorded);
  });
}
