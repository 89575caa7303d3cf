#include "contexts.hpp"

#include <unistd.h>

#include <array>
#include <list>
#include <mutex>

#include "allocations.hpp"
#include "capture.hpp"
#include "streams.hpp"

namespace standin {
namespace {

std::mutex lives_mutex;  // held while a context starts or ends, or its references change
uint64_t last_context_id = 0;
std::array<CUctx_st, device_count> primaries = {{{0, true}, {1, true}}};

// A plain array, because destructors of other libraries still push contexts at exit.
thread_local std::array<CUcontext, 64> stack;
thread_local size_t depth = 0;

CUcontext living(CUcontext context) {
  require(context->id != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

CUcontext top() {
  require(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  return stack[depth - 1];
}

// A primary context may be current between its lives, and only using it fails.
void push(CUcontext context) {
  require(context != nullptr && depth < stack.size());
  stack[depth++] = context->primary ? context : living(context);
}

// Other threads start with no context, and how often they take part is a matter of timing.
void count_switch() {
  if (gettid() == getpid()) ++standin_counters.context_switches;
}

void end_life(CUcontext context) {
  if (context->id == 0) return;
  synchronize_context(context);
  context->id = 0;
  take_allocations([&](const Allocation& allocation) { return allocation.context == context; });
}

template <typename Body>
CUresult with_primary(CUdevice device, const Body& body) {
  return entry([&] {
    const std::lock_guard held(lives_mutex);
    body(primaries[device_index(device)]);
  });
}

}  // namespace

CUcontext current_context() { return living(top()); }

}  // namespace standin

using namespace standin;

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return with_primary(device, [&](CUctx_st& primary) {
    if (primary.id == 0) {
      pause_if_asked("STANDIN_PAUSE_CONTEXT");
      primary.id = ++last_context_id;
    }
    ++primary.references;
    *context = &primary;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return with_primary(device, [](CUctx_st& primary) {
    require(primary.references > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary.references == 0) end_life(&primary);
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return with_primary(device, [](CUctx_st& primary) { end_life(&primary); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return entry([&] {
    *flags = 0;
    *active = primaries[device_index(device)].id != 0;
  });
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice device) {
  return entry([&] {
    device_index(device);
    const std::lock_guard held(lives_mutex);
    *context = &immortal<std::list<CUctx_st>>().emplace_back();
    (*context)->device = device;
    (*context)->id = ++last_context_id;
    push(*context);
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return entry([&] {
    require(context != nullptr);
    require(!context->primary, CUDA_ERROR_INVALID_CONTEXT);
    const std::lock_guard held(lives_mutex);
    end_life(living(context));
    if (depth > 0 && top() == context) --depth;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  count_switch();
  return entry([&] { push(context); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return entry([&] {
    CUcontext popped = top();
    --depth;
    if (context != nullptr) *context = popped;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  count_switch();
  return entry([&] {
    if (depth > 0) --depth;
    if (context != nullptr) push(context);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return entry([&] { *context = depth > 0 ? top() : nullptr; });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return entry([&] { *device = current_context()->device; });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return entry([&] { *id = living(context != nullptr ? context : top())->id; });
}

// UCX asks for CU_CTX_SYNC_MEMOPS, which changes nothing here.
CUresult cuCtxSetFlags(unsigned) {
  return entry([] { current_context(); });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return entry([&] {
    current_context();
    *least = 0;
    *greatest = -1;
  });
}

CUresult cuCtxSynchronize() {
  ++standin_counters.context_synchronizations;
  return entry([] {
    refuse_if_unsafe();
    refuse_if_capturing(current_context());
    synchronize_context(current_context());
  });
}
