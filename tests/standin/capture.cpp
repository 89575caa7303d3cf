#include "capture.hpp"

#include <algorithm>
#include <utility>

#include "handles.hpp"

// Its destructor runs on a thread of its own, once no graph and no launch of one is left.
struct CUuserObject_st {
  std::shared_ptr<void> reference;  // the caller's
};

struct CUgraph_st {
  std::vector<standin::Work> nodes;
  std::vector<std::shared_ptr<void>> user_objects;
};

struct CUgraphExec_st {
  standin::Owner owner;
  CUgraph_st graph;
};

namespace standin {
namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
std::atomic<bool> ever_captured = false;  // until then, allocating need not wait for running work

Handles<CUgraph_st>& graphs() { return immortal<Handles<CUgraph_st>>(); }
Handles<CUuserObject_st>& user_objects() { return immortal<Handles<CUuserObject_st>>(); }
Handles<CUgraphExec_st>& executables() { return immortal<Handles<CUgraphExec_st>>(); }

bool captures(const CUstream_st& stream) { return stream.position.capture && stream.owner.alive(); }

template <typename Conflicts>
void spoil_captures(CUresult result, const Conflicts& conflicts) {
  bool any = false;
  for (const CUstream_st& stream : streams()) {
    if (captures(stream) && conflicts(stream)) any = stream.position.capture->spoiled = true;
  }
  require(!any, result);
}

bool blocks_legacy(const CUstream_st& legacy, const CUstream_st& other) {
  return captures(other) && other.blocking && other.owner == legacy.owner;
}

bool forbids_unsafe_calls(const CUstream_st& stream) {
  const Capture& capture = *stream.position.capture;
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
  if (capture.thread == std::this_thread::get_id()) {
    return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  }
  return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
         capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

void require_mode(CUstreamCaptureMode mode) { require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED); }

}  // namespace

void refuse_if_unsafe_locked() {
  spoil_captures(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, forbids_unsafe_calls);
}

void refuse_if_unsafe() {
  if (!ever_captured) return;
  const Scheduler::Lock held = scheduler().lock();
  refuse_if_unsafe_locked();
}

void refuse_if_capturing(CUcontext context) {
  const Scheduler::Lock held = scheduler().lock();
  spoil_captures(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 [&](const CUstream_st& stream) { return stream.owner == Owner(context); });
}

void refuse_if_implicit(const CUstream_st& stream) {
  if (stream.implicit != CU_STREAM_LEGACY) return;
  spoil_captures(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                 std::bind_front(blocks_legacy, std::cref(stream)));
}

void add_node(Position& position, Work work) {
  require(!position.capture->spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (!work.run && !work.may_start) return;
  work.while_queued = nullptr;
  position.follows.insert(position.capture->nodes.size());
  position.capture->nodes.push_back(std::move(work));
}

void join_capture(CUstream_st& stream, const Position& recorded) {
  Position& position = stream.position;
  if (!recorded.capture) {
    if (recorded.last) position.capture->spoil(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    return;
  }
  require(!recorded.capture->ended);
  if (stream.implicit == CU_STREAM_LEGACY) {
    recorded.capture->spoil(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  if (position.capture && position.capture != recorded.capture) {
    recorded.capture->spoiled = true;
    position.capture->spoil(CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  position.capture = recorded.capture;
  position.follows.insert(recorded.follows.begin(), recorded.follows.end());
}

}  // namespace standin

using namespace standin;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return entry([&] {
    require_mode(*mode);
    std::swap(*mode, thread_mode);
  });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return locked_entry([&] {
    CUstream_st& stream = stream_of(handle);
    require_mode(mode);
    require(stream.implicit != CU_STREAM_LEGACY, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(!stream.position.capture, CUDA_ERROR_ILLEGAL_STATE);
    ever_captured = true;
    static uint64_t captures_begun = 0;
    stream.position.capture = std::make_shared<Capture>(
        Capture{&stream, mode, std::this_thread::get_id(), graphs().add({}), ++captures_begun});
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return locked_entry([&] {
    CUstream_st& stream = stream_of(handle);
    const std::shared_ptr<Capture> capture = stream.position.capture;
    *graph = nullptr;
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    if (capture->origin != &stream) capture->spoil(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    const bool joined = stream.position.follows.size() == capture->nodes.size();
    capture->ended = true;
    CUgraph_st made{std::move(capture->nodes), graphs().check(capture->graph).user_objects};
    graphs().destroy(capture->graph);
    for (CUstream_st& other : streams()) {
      if (other.position.capture == capture) other.position = {other.position.last, nullptr, {}};
    }
    require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                capture->thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    require(!capture->spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    *graph = graphs().add(std::move(made));
  });
}

// Asking about the legacy stream fails like any use of it, but spoils nothing.
CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  ++standin_counters.stream_queries;
  return locked_entry([&] {
    const CUstream_st& stream = stream_of(handle);
    require(stream.implicit != CU_STREAM_LEGACY ||
                std::ranges::none_of(streams(), std::bind_front(blocks_legacy, std::cref(stream))),
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    const Capture* const capture = stream.position.capture.get();
    *status = capture == nullptr ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

// The version of CUDA 11.3, which later headers no longer declare.
extern "C" [[gnu::visibility("default")]] CUresult cuStreamGetCaptureInfo_v2(
    CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
    const CUgraphNode** dependencies, size_t*) {
  if (dependencies != nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  if (const CUresult result = cuStreamIsCapturing(handle, status)) return result;
  return locked_entry([&] {
    const Capture* const capture = stream_of(handle).position.capture.get();
    if (capture != nullptr && id != nullptr) *id = capture->id;
    if (capture != nullptr && graph != nullptr) *graph = capture->graph;
  });
}

CUresult cuUserObjectCreate(CUuserObject* object, void* data, CUhostFn destroy, unsigned references,
                            unsigned flags) {
  return entry([&] {
    require(references == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    const auto on_another_thread = [destroy](void* given) { std::thread(destroy, given).detach(); };
    *object = user_objects().add({std::shared_ptr<void>(data, on_another_thread)});
  });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                 unsigned flags) {
  return locked_entry([&] {
    require(count == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE);
    graphs().check(graph).user_objects.push_back(user_objects().check(object).reference);
    user_objects().destroy(object);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return entry([&] {
    *executable = executables().add({Owner(current_context()), graphs().check(graph)});
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return locked_entry([&] {
    CUstream_st& stream = stream_of(handle);
    const CUgraph_st& graph = executables().check(executable).graph;
    for (const Work& node : graph.nodes) append(stream, node);
    append(stream,
           {.while_queued = std::make_shared<decltype(graph.user_objects)>(graph.user_objects)});
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return entry([&] { executables().destroy(executable); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return entry([&] { graphs().destroy(graph); });
}
