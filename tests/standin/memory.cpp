// Allocating and freeing: device, managed, pinned and pool memory.
#include <algorithm>

#include "allocations.hpp"
#include "capture.hpp"
#include "hookable.hpp"
#include "streams.hpp"

namespace standin {
namespace {

AllocationPointer describe_new(Kind kind, size_t bytes, CUcontext context) {
  ++standin_counters.allocations;
  refuse_if_unsafe();
  require(bytes > 0);
  require(bytes <= device_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  auto allocation = std::make_shared<Allocation>();
  allocation->kind = kind;
  allocation->device = context->device;
  allocation->context = kind == Kind::pooled ? nullptr : context;
  allocation->bytes = bytes;
  if (kind != Kind::registered) allocation->block = std::make_shared<Block>(bytes);
  return allocation;
}

CUdeviceptr allocate(Kind kind, size_t bytes) {
  return add_allocation(describe_new(kind, bytes, current_context()));
}

AllocationPointer to_be_freed(CUdeviceptr base, std::initializer_list<Kind> kinds) {
  refuse_if_unsafe();
  AllocationPointer found = allocation_at(base);
  require(found->base == base && std::ranges::count(kinds, found->kind) > 0);
  require(!found->freeing.exchange(true));
  return found;
}

// Freeing pool memory waits for nothing.
void free_now(const AllocationPointer& allocation) {
  if (allocation->context != nullptr) synchronize_context(allocation->context);
  remove_allocation(*allocation);
}

}  // namespace
}  // namespace standin

using namespace standin;

HOOKABLE(cuMemAlloc);
CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  return entry([&] { *memory = allocate(Kind::device, bytes); });
}

HOOKABLE(cuMemAllocManaged);
CUresult cuMemAllocManaged(CUdeviceptr* memory, size_t bytes, unsigned flags) {
  return entry([&] {
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    *memory = allocate(Kind::managed, bytes);
  });
}

// A real driver would add an allocation to the graph that is being captured.
HOOKABLE(cuMemAllocAsync);
CUresult cuMemAllocAsync(CUdeviceptr* memory, size_t bytes, CUstream stream) {
  return entry([&] {
    require(!is_capturing(stream), CUDA_ERROR_NOT_SUPPORTED);
    *memory = 0;
    if (bytes == 0) return;
    const AllocationPointer allocation = describe_new(Kind::pooled, bytes, context_of(stream));
    allocation->usable = false;
    submit(stream, {.run = [allocation] { allocation->usable = true; }});
    *memory = add_allocation(allocation);
  });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return entry([&] { *memory = reinterpret_cast<void*>(allocate(Kind::pinned, bytes)); });
}

CUresult cuMemAllocHost(void** memory, size_t bytes) { return cuMemHostAlloc(memory, bytes, 0); }

CUresult cuMemHostRegister(void* memory, size_t bytes, unsigned) {
  return entry([&] {
    require(!is_device_address(address_of(memory)));
    const AllocationPointer allocation = describe_new(Kind::registered, bytes, current_context());
    allocation->base = address_of(memory);
    add_allocation(allocation);
  });
}

HOOKABLE(cuMemFree);
CUresult cuMemFree(CUdeviceptr memory) {
  ++standin_counters.context_synchronizations;
  return entry([&] {
    if (memory != 0) free_now(to_be_freed(memory, {Kind::device, Kind::managed, Kind::pooled}));
  });
}

HOOKABLE(cuMemFreeAsync);
CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
  return entry([&] {
    require(!is_capturing(stream));
    if (memory == 0) return;
    const AllocationPointer allocation = to_be_freed(memory, {Kind::device, Kind::pooled});
    submit(stream, {.run = [allocation] { remove_allocation(*allocation); }});
  });
}

HOOKABLE(cuMemFreeHost);
CUresult cuMemFreeHost(void* memory) {
  ++standin_counters.context_synchronizations;
  return entry([&] { free_now(to_be_freed(address_of(memory), {Kind::pinned})); });
}

CUresult cuMemHostUnregister(void* memory) {
  return entry([&] { remove_allocation(*to_be_freed(address_of(memory), {Kind::registered})); });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return entry([&] {
    const int device = current_context()->device;
    *free = *total = device_bytes;
    for (const AllocationPointer& allocation : all_allocations()) {
      if (allocation->addresses && !allocation->foreign && allocation->device == device) {
        *free -= std::min(*free, allocation->bytes);
      }
    }
  });
}
