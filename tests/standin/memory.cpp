// Allocations. Device memory is one file mapped twice, and only the driver knows the open view.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "standin.hpp"

namespace standin {
namespace {

struct Allocation {
  Range range;
  CUdeviceptr base = 0;
  size_t bytes = 0;
  unsigned long long id = 0;
};

std::mutex mutex;

// By their ends. Never destroyed, since libraries free memory at exit.
std::map<CUdeviceptr, Allocation>& allocations() {
  static auto* const all = new std::map<CUdeviceptr, Allocation>;
  return *all;
}

// A pageable one if the driver does not know the address.
Allocation find(CUdeviceptr address) {
  const std::lock_guard held(mutex);
  const auto next = allocations().upper_bound(address);
  return next != allocations().end() && next->second.base <= address ? next->second : Allocation{};
}

void remember(Kind kind, void* visible, void* writable, size_t bytes) {
  const Range range{kind, current_context()->device, static_cast<std::byte*>(writable)};
  const CUdeviceptr base = address_of(visible);
  const std::lock_guard held(mutex);
  const auto next = allocations().upper_bound(base);
  require(next == allocations().end() || next->second.base >= base + bytes,
          CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  static unsigned long long last_id = 0;
  allocations()[base + bytes] = {range, base, bytes, ++last_id};
}

void* allocate(Kind kind, size_t bytes) {
  current_context();
  require(bytes > 0);
  require(bytes <= device_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  const int file = memfd_create("stand-in GPU", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, static_cast<off_t>(bytes)) != 0) fault("cannot make a memfd");
  void* writable = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  void* visible =
      kind == Kind::device ? mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, file, 0) : writable;
  close(file);
  require(writable != MAP_FAILED && visible != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  // New memory is not zero. The rest of a large block stays untouched, and so costs nothing.
  memset(writable, 0xa5, std::min(bytes, size_t{1} << 16));
  remember(kind, visible, writable, bytes);
  return visible;
}

Allocation whole(CUdeviceptr base, Kind kind, Kind other_kind) {
  const Allocation found = find(base);
  require(found.base == base && (found.range.kind == kind || found.range.kind == other_kind));
  return found;
}

void release(const Allocation& allocation) {
  {
    const std::lock_guard held(mutex);
    allocations().erase(allocation.base + allocation.bytes);
  }
  if (allocation.range.kind == Kind::registered) return;
  munmap(allocation.range.writable, allocation.bytes);
  if (allocation.range.kind == Kind::device) {
    munmap(reinterpret_cast<void*>(allocation.base), allocation.bytes);
  }
}

void wait_and_release(const Allocation& allocation) {
  synchronize_context(primary_context(allocation.range.device));
  release(allocation);
}

template <typename T>
void put(void* target, T value) {
  *static_cast<T*>(target) = value;
}

void describe(CUdeviceptr address, CUpointer_attribute attribute, void* value) {
  const Allocation found = find(address);
  const Kind kind = found.range.kind;
  const bool known = kind != Kind::pageable;
  const bool on_device = kind == Kind::device || kind == Kind::managed;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put<int>(value, on_device ? CU_MEMORYTYPE_DEVICE : known ? CU_MEMORYTYPE_HOST : 0);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return put(value, known ? primary_context(found.range.device) : nullptr);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return put<int>(value, known ? found.range.device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return put<unsigned>(value, kind == Kind::managed);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return put(value, found.id);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return put(value, found.base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return put(value, found.bytes);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return put<void*>(value, nullptr);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return put<unsigned>(value, 0);
    default: throw Refusal{CUDA_ERROR_NOT_SUPPORTED};
  }
}

}  // namespace

Range resolve(CUdeviceptr address, size_t bytes) {
  Allocation found = find(address);
  const bool inside = address - found.base + bytes <= found.bytes;
  // A registration is of pages, and says nothing about where the caller's buffer ends.
  if (found.range.kind == Kind::pageable || (found.range.kind == Kind::registered && !inside)) {
    return {.writable = reinterpret_cast<std::byte*>(address)};
  }
  require(inside);
  found.range.writable += address - found.base;
  return found.range;
}

std::byte* reach(CUdeviceptr address, size_t bytes) {
  const Allocation found = find(address);
  if (address - found.base + bytes > found.bytes) fault("access outside any allocation");
  return found.range.writable + (address - found.base);
}

}  // namespace standin

using namespace standin;

CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  count(standin_counters.allocations);
  return entry([&] { *memory = address_of(allocate(Kind::device, bytes)); });
}

CUresult cuMemAllocManaged(CUdeviceptr* memory, size_t bytes, unsigned) {
  count(standin_counters.allocations);
  return entry([&] { *memory = address_of(allocate(Kind::managed, bytes)); });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  count(standin_counters.allocations);
  return entry([&] { *memory = allocate(Kind::pinned, bytes); });
}

CUresult cuMemAllocHost(void** memory, size_t bytes) { return cuMemHostAlloc(memory, bytes, 0); }

CUresult cuMemHostRegister(void* memory, size_t bytes, unsigned) {
  count(standin_counters.allocations);
  return entry([&] { remember(Kind::registered, memory, memory, bytes); });
}

CUresult cuMemFree(CUdeviceptr memory) {
  count(standin_counters.context_synchronizations);
  return entry([&] {
    if (memory != 0) wait_and_release(whole(memory, Kind::device, Kind::managed));
  });
}

CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
  return entry(
      [&] { submit(stream, std::bind_front(release, whole(memory, Kind::device, Kind::device))); });
}

CUresult cuMemFreeHost(void* memory) {
  count(standin_counters.context_synchronizations);
  return entry([&] { wait_and_release(whole(address_of(memory), Kind::pinned, Kind::pinned)); });
}

CUresult cuMemHostUnregister(void* memory) {
  return entry([&] { release(whole(address_of(memory), Kind::registered, Kind::registered)); });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return entry([&] {
    const int device = current_context()->device;
    *free = *total = device_bytes;
    const std::lock_guard held(mutex);
    for (const auto& [end, allocation] : allocations()) {
      if (allocation.range.kind == Kind::device && allocation.range.device == device) {
        *free -= std::min(*free, allocation.bytes);
      }
    }
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return entry([&] {
    const Allocation found = find(address);
    require(found.range.kind != Kind::pageable, CUDA_ERROR_NOT_FOUND);
    if (base != nullptr) *base = found.base;
    if (bytes != nullptr) *bytes = found.bytes;
  });
}

CUresult cuPointerGetAttributes(unsigned n, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  count(standin_counters.pointer_queries);
  return entry([&] {
    for (unsigned i = 0; i < n; ++i) describe(address, attributes[i], values[i]);
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  count(standin_counters.pointer_queries);
  return entry([&] {
    require(find(address).range.kind != Kind::pageable);
    describe(address, attribute, value);
  });
}

CUresult cuPointerSetAttribute(const void*, CUpointer_attribute attribute, CUdeviceptr) {
  return entry([&] { require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS); });
}
