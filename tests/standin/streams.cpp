#include "streams.hpp"

#include <algorithm>
#include <utility>

#include "capture.hpp"

namespace standin {
namespace {

CUstream_st& implicit_stream(const Owner& owner, CUstream which) {
  const auto thread = which == CU_STREAM_LEGACY ? std::thread::id() : std::this_thread::get_id();
  for (CUstream_st& stream : streams()) {
    if (stream.owner == owner && stream.implicit == which && stream.thread == thread) return stream;
  }
  return streams().emplace_back(CUstream_st{owner, true, which, thread});
}

// For those who ask whether it is idle, or wait until it is.
CUstream_st& watched_stream(CUstream handle) {
  CUstream_st& stream = stream_of(handle);
  refuse_if_implicit(stream);
  if (stream.position.capture)
    stream.position.capture->spoil(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return stream;
}

}  // namespace

// Those of a destroyed context stay, so that no new stream takes their addresses.
std::list<CUstream_st>& streams() { return immortal<std::list<CUstream_st>>(); }

CUstream_st& stream_of(CUstream handle) {
  if (handle == nullptr) handle = CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    return implicit_stream(Owner(current_context()), handle);
  }
  const auto is_it = [&](const CUstream_st& stream) { return &stream == handle; };
  if (std::ranges::none_of(streams(), is_it) || handle->destroyed) {
    fault("used a stream after destroying it");
  }
  handle->owner.context();
  return *handle;
}

void append(CUstream_st& stream, Work work, const TaskPointer& also_after) {
  refuse_if_implicit(stream);
  if (stream.position.capture) return add_node(stream.position, std::move(work));
  auto task = std::make_shared<Task>();
  task->work = std::move(work);
  task->after = {stream.position.last, also_after};
  // The legacy stream waits for the blocking streams of its context, and they for it.
  for (const CUstream_st& other : streams()) {
    if (other.owner != stream.owner || !stream.blocking || !other.blocking) continue;
    if (stream.implicit == CU_STREAM_LEGACY || other.implicit == CU_STREAM_LEGACY) {
      task->after.push_back(other.position.last);
    }
  }
  // As with CUDA_DEVICE_MAX_CONNECTIONS=1 at its worst: work runs in the order of its queueing.
  static const bool has_one_queue = switched_on("STANDIN_ONE_QUEUE");
  if (has_one_queue) task->after.push_back(std::exchange(immortal<TaskPointer>(), task));
  stream.position.last = task;
  scheduler().add(task);
}

void submit(CUstream stream, Work work) {
  const Scheduler::Lock held = scheduler().lock();
  append(stream_of(stream), std::move(work));
}

void synchronize(CUstream handle) {
  Scheduler::Lock held = scheduler().lock();
  CUstream_st& stream = watched_stream(handle);
  append(stream, {});
  scheduler().wait(held, TaskPointer(stream.position.last));
}

void synchronize_context(CUcontext context) {
  Scheduler::Lock held = scheduler().lock();
  std::vector<TaskPointer> ends;
  for (const CUstream_st& stream : streams()) {
    if (stream.owner == Owner(context)) ends.push_back(stream.position.last);
  }
  for (const TaskPointer& end : ends) scheduler().wait(held, end);
}

CUcontext context_of(CUstream stream) {
  const Scheduler::Lock held = scheduler().lock();
  return stream_of(stream).owner.context();
}

bool is_capturing(CUstream handle) {
  const Scheduler::Lock held = scheduler().lock();
  const CUstream_st& stream = stream_of(handle);
  refuse_if_implicit(stream);
  return stream.position.capture != nullptr;
}

}  // namespace standin

using namespace standin;

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  ++standin_counters.allocations;
  return locked_entry([&] {
    const bool blocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
    *stream = &streams().emplace_back(CUstream_st{Owner(current_context()), blocking});
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, 0);
}

// A stream with work left stays on the list, for those who wait for the whole context.
CUresult cuStreamDestroy(CUstream handle) {
  return locked_entry([&] {
    CUstream_st& stream = stream_of(handle);
    require(stream.implicit == nullptr, CUDA_ERROR_INVALID_HANDLE);
    stream.destroyed = true;
    stream.position.capture = nullptr;
    streams().remove_if([](const CUstream_st& other) {
      return other.destroyed && (!other.position.last || other.position.last->done);
    });
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  ++standin_counters.stream_queries;
  return entry([&] { *context = context_of(stream); });
}

CUresult cuStreamQuery(CUstream stream) {
  ++standin_counters.stream_queries;
  return entry([&] {
    refuse_if_unsafe();
    const Scheduler::Lock held = scheduler().lock();
    require(scheduler().poll(watched_stream(stream).position.last), CUDA_ERROR_NOT_READY);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  ++standin_counters.synchronizations;
  return entry([&] {
    refuse_if_unsafe();
    synchronize(stream);
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return entry(
      [&] { submit(stream, {.run = std::bind_front(function, data), .may_block = true}); });
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* data, unsigned) {
  return locked_entry([&] {
    append(watched_stream(handle),
           {.run = std::bind_front(callback, handle, CUDA_SUCCESS, data), .may_block = true});
  });
}
