// An NCCL for tests on the stand-in driver. It stops the process if a caller breaks one of NCCL's
// documented rules, and is as unhelpful as NCCL may be where ranks disagree.
//
//   FAKE_NCCL_VERSION   the version that it claims
//   FAKE_NCCL_FAILS     "init", or "later" for an error in the background after the first call
#include <sys/random.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "../standin/foreign_kernels.hpp"
#include "arithmetic.hpp"
#include "counters.hpp"
#include "wires.hpp"

#define EXPORTED extern "C" [[gnu::visibility("default")]]

EXPORTED NcclCounters nccl_counters;
NcclCounters nccl_counters;

namespace fake_nccl {
namespace {

using namespace ferry::nccl;

constexpr Result system_error{2};
constexpr Result invalid_usage{5};

void insist(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "test-only NCCL: %s\n", rule);
  std::abort();
}

bool fails(std::string_view when) {
  const char* const wanted = std::getenv("FAKE_NCCL_FAILS");
  return wanted != nullptr && wanted == when;
}

struct Message {
  bool sends;
  int peer;
  const void* data;
  size_t bytes;
};

// Never freed, so that a use after its end is caught.
struct Communicator {
  int ranks = 0;
  int rank = 0;
  CUcontext context = nullptr;
  std::shared_ptr<Wires> wires{};
  bool is_blocking = false;
  bool is_joining = true;
  bool has_been_used = false;
  std::vector<Message>
      unconnected{};  // a group that goes on `stream` once its peers have connected
  CUstream stream = nullptr;
  std::atomic<int> graphs = 0;
  std::atomic<int> kernels = 0;  // that are queued
  std::atomic<bool> aborted = false;
  std::atomic<bool> ended = false;

  std::span<std::byte> reach(const void* data, size_t bytes) const {
    return {standin::reach_in_foreign_kernel(context, data, bytes), bytes};
  }
};

struct Group {
  int depth = 0;
  Communicator* communicator = nullptr;
  CUstream stream = nullptr;
  std::vector<Message> messages;
};
thread_local Group group;

Communicator& living(Comm handle) {
  auto& communicator = *static_cast<Communicator*>(handle);
  insist(!communicator.ended, "a communicator was used after its abort or destruction");
  return communicator;
}

Communicator& ready(Comm handle) {
  Communicator& communicator = living(handle);
  insist(!communicator.is_joining && communicator.unconnected.empty(),
         "a call came while the one before was still in progress");
  return communicator;
}

using CaptureInfo = CUresult(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*, void*, void*);

Result launch(Communicator& communicator, CUstream stream,
              const std::function<void(Wires&)>& kernel) {
  CUcontext context = nullptr;
  insist(cuStreamGetCtx(stream, &context) == CUDA_SUCCESS && context == communicator.context,
         "the stream is not of the communicator's GPU");
  communicator.has_been_used = true;
  void* capture_info = nullptr;
  cuGetProcAddress("cuStreamGetCaptureInfo", &capture_info, 11030, 0, nullptr);
  CUstreamCaptureStatus status{};
  CUgraph graph = nullptr;
  reinterpret_cast<CaptureInfo*>(capture_info)(stream, &status, nullptr, &graph, nullptr, nullptr);
  const bool captured = status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
  ++(captured ? communicator.graphs : communicator.kernels);
  if (captured) {
    CUuserObject object = nullptr;
    cuUserObjectCreate(
        &object, &communicator, [](void* its) { --static_cast<Communicator*>(its)->graphs; }, 1,
        CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  }
  const CUresult result =
      standin::launch_foreign_kernel(stream, [=, &communicator, wires = communicator.wires] {
        kernel(*wires);
        if (!captured) --communicator.kernels;
      });
  return result == CUDA_SUCCESS ? Result::success : system_error;
}

Result launch_when_connected(Communicator& communicator) {
  bool connected = true;
  for (const Message& message : communicator.unconnected)
    connected &= communicator.wires->connect(message.sends, message.peer);
  if (!connected) return Result::in_progress;
  return launch(
      communicator, communicator.stream,
      [&communicator, messages = std::exchange(communicator.unconnected, {})](Wires& wires) {
        std::vector<Transfer> transfers;
        transfers.reserve(messages.size());
        for (const Message& each : messages)
          transfers.push_back({each.sends, each.peer, communicator.reach(each.data, each.bytes)});
        wires.run(Kind::message, transfers, communicator.aborted);
      });
}

Result advance(Communicator& communicator) {
  if (communicator.is_joining && !communicator.wires->all_have_joined()) return Result::in_progress;
  communicator.is_joining = false;
  if (!communicator.unconnected.empty()) return launch_when_connected(communicator);
  if (communicator.wires->two_share_a_gpu()) return invalid_usage;
  return communicator.has_been_used && fails("later") ? system_error : Result::success;
}

Result as_configured(Communicator& communicator, Result result) {
  for (; communicator.is_blocking && result == Result::in_progress; result = advance(communicator))
    std::this_thread::yield();
  return result;
}

Result add_message(Comm handle, Stream stream, const Message& message) {
  ++nccl_counters.messages;
  Communicator& communicator = ready(handle);
  insist(group.depth > 0, "this NCCL takes sends and receives only in a group");
  insist(message.peer >= 0 && message.peer < communicator.ranks &&
             message.peer != communicator.rank && message.bytes > 0,
         "this NCCL takes only messages that have data and are for another rank");
  group.communicator = &communicator;
  group.stream = static_cast<CUstream>(stream);
  group.messages.push_back(message);
  return Result::success;
}

struct Collective {
  uint64_t label;  // NCCL notices only what changes its pattern of messages, and then hangs
  const void* in;
  void* out;
  size_t block;           // the bytes that one rank gives another
  bool scatters = false;  // `in` has a block for each rank
  int only_source = -1;
  int only_target = -1;
  std::optional<std::pair<Type, Op>> reduction{};
};

void run(const Collective& call, Communicator& communicator, Wires& wires) {
  const auto is = [](int only, int rank) { return only < 0 || only == rank; };
  const int me = communicator.rank;
  std::vector<std::vector<std::byte>> blocks;
  blocks.reserve(static_cast<size_t>(communicator.ranks));
  std::vector<Transfer> transfers;
  for (int peer = 0; peer < communicator.ranks; ++peer) {
    const bool gives = is(call.only_source, me) && is(call.only_target, peer);
    const size_t offset = call.scatters ? static_cast<size_t>(peer) * call.block : 0;
    const std::span<std::byte> given =
        gives ? communicator.reach(static_cast<const std::byte*>(call.in) + offset, call.block)
              : std::span<std::byte>();
    if (gives && peer != me) transfers.push_back({true, peer, given, call.label});
    if (!is(call.only_source, peer) || !is(call.only_target, me)) continue;
    std::vector<std::byte>& block = blocks.emplace_back(call.block);
    if (peer == me) std::copy(given.begin(), given.end(), block.begin());
    if (peer != me) transfers.push_back({false, peer, block, call.label});
  }
  if (!wires.run(Kind::collective, transfers, communicator.aborted) || blocks.empty()) return;
  std::byte* out =
      communicator.reach(call.out, call.block * (call.reduction ? 1 : blocks.size())).data();
  if (call.reduction) return reduce(call.reduction->first, call.reduction->second, blocks, out);
  for (const std::vector<std::byte>& block : blocks)
    out = std::copy(block.begin(), block.end(), out);
}

Result launch(Comm handle, Stream stream, const Collective& call) {
  ++nccl_counters.collectives;
  Communicator& communicator = ready(handle);
  insist(call.block > 0 && group.depth == 0, "this NCCL takes no empty or grouped collective");
  return launch(communicator, static_cast<CUstream>(stream),
                [call, &communicator](Wires& wires) { run(call, communicator, wires); });
}

// Waits for kernels that are queued, and for graphs to be destroyed.
Result end(Comm handle, bool aborts) {
  Communicator& communicator = living(handle);
  communicator.ended = true;
  communicator.aborted = aborts;
  while (communicator.graphs > 0 || communicator.kernels > 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  communicator.wires.reset();
  ++nccl_counters.endings;
  return Result::success;
}

}  // namespace
}  // namespace fake_nccl

using namespace fake_nccl;
using namespace ferry::nccl;

EXPORTED Result ncclGetVersion(int* version) {
  const char* const claimed = std::getenv("FAKE_NCCL_VERSION");
  *version = claimed != nullptr ? std::atoi(claimed) : 22809;
  return Result::success;
}

EXPORTED Result ncclGetUniqueId(UniqueId* id) {
  unsigned long long random = 0;
  if (getrandom(&random, sizeof random, 0) < 0) return system_error;
  std::snprintf(id->bytes, sizeof id->bytes, "/test-only-nccl-%llx", random);
  return Result::success;
}

EXPORTED Result ncclCommInitRankConfig(Comm* comm, int ranks, UniqueId id, int rank,
                                       Config* config) {
  insist(config->magic == 0xcafebeef && config->size >= sizeof(Config),
         "the configuration is not initialised");
  insist(ranks <= Wires::most_ranks, "this NCCL has only small communicators");
  if (fails("init")) return system_error;
  auto* const made = new Communicator{ranks, rank};
  CUdevice device = 0;
  insist(cuCtxGetCurrent(&made->context) == CUDA_SUCCESS && cuCtxGetDevice(&device) == CUDA_SUCCESS,
         "no GPU is current");
  const char* const host = std::getenv("NCCL_HOSTID");
  const uint64_t gpu =
      std::hash<std::string>()(host != nullptr ? host : "") + static_cast<uint64_t>(device);
  made->wires = std::make_shared<Wires>(id.bytes, ranks, rank, gpu);
  ++nccl_counters.communicators;
  *comm = made;
  made->is_blocking = config->blocking != 0;
  return as_configured(*made, Result::in_progress);
}

EXPORTED Result ncclCommGetAsyncError(Comm comm, Result* state) {
  *state = advance(living(comm));
  return Result::success;
}

EXPORTED Result ncclCommFinalize(Comm comm) {
  ready(comm);
  return Result::success;
}

EXPORTED Result ncclCommDestroy(Comm comm) { return end(comm, false); }

EXPORTED Result ncclCommAbort(Comm comm) { return end(comm, true); }

EXPORTED const char* ncclGetErrorString(Result result) {
  return result == invalid_usage ? "invalid usage" : "unhandled system error";
}

EXPORTED const char* ncclGetLastError(Comm) { return "as the test asked"; }

EXPORTED Result ncclGroupStart() {
  ++group.depth;
  return Result::success;
}

EXPORTED Result ncclGroupEnd() {
  insist(group.depth > 0, "a group was ended that had not been started");
  if (--group.depth > 0 || group.messages.empty()) return Result::success;
  ++nccl_counters.groups;
  group.communicator->unconnected = std::exchange(group.messages, {});
  group.communicator->stream = group.stream;
  return as_configured(*group.communicator, launch_when_connected(*group.communicator));
}

EXPORTED Result ncclSend(const void* data, size_t count, Type type, int peer, Comm comm,
                         Stream stream) {
  return add_message(comm, stream, {true, peer, data, count * width_of(type)});
}

EXPORTED Result ncclRecv(void* data, size_t count, Type type, int peer, Comm comm, Stream stream) {
  return add_message(comm, stream, {false, peer, data, count * width_of(type)});
}

EXPORTED Result ncclAllReduce(const void* in, void* out, size_t count, Type type, Op op, Comm comm,
                              Stream stream) {
  return launch(comm, stream, {1, in, out, count * width_of(type), false, -1, -1, {{type, op}}});
}

EXPORTED Result ncclReduce(const void* in, void* out, size_t count, Type type, Op op, int root,
                           Comm comm, Stream stream) {
  return launch(comm, stream, {2, in, out, count * width_of(type), false, -1, root, {{type, op}}});
}

EXPORTED Result ncclReduceScatter(const void* in, void* out, size_t count, Type type, Op op,
                                  Comm comm, Stream stream) {
  return launch(comm, stream, {3, in, out, count * width_of(type), true, -1, -1, {{type, op}}});
}

EXPORTED Result ncclBroadcast(const void* in, void* out, size_t count, Type type, int root,
                              Comm comm, Stream stream) {
  return launch(comm, stream, {4, in, out, count * width_of(type), false, root});
}

EXPORTED Result ncclAllGather(const void* in, void* out, size_t count, Type type, Comm comm,
                              Stream stream) {
  return launch(comm, stream, {5, in, out, count * width_of(type)});
}
