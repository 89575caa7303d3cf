// What the driver says about an address.
#include <algorithm>

#include "allocations.hpp"

struct CUmemPoolHandle_st {};

namespace standin {
namespace {

std::array<CUmemPoolHandle_st, device_count> default_pools;

template <typename T>
void put(void* target, T value) {
  *static_cast<T*>(target) = value;
}

void describe(const Allocation& found, CUdeviceptr address, CUpointer_attribute attribute,
              void* value) {
  const Kind kind = found.kind;
  const bool known = kind != Kind::pageable;
  const bool mapped = kind == Kind::mapped;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put<int>(value, on_device(kind) ? CU_MEMORYTYPE_DEVICE
                             : known         ? CU_MEMORYTYPE_HOST
                                             : 0);
    case CU_POINTER_ATTRIBUTE_CONTEXT: return put(value, found.context);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return put<int>(value, known ? found.device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return put<CUdeviceptr>(value, known ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return put<unsigned>(value, kind == Kind::managed);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return put(value, found.id);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return put(value, mapped ? found.addresses->base() : found.base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return put(value, mapped ? found.addresses->bytes() : found.bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED: return put<unsigned>(value, known);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return put(value, found.base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return put(value, found.bytes);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return put(value,
                 kind == Kind::pooled ? &default_pools[device_index(found.device)] : nullptr);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return put<unsigned>(value, kind == Kind::device);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return put(value, static_cast<uint64_t>(found.handle_types));
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return put<unsigned>(value, 0);
    default: throw Refusal{CUDA_ERROR_NOT_SUPPORTED};
  }
}

template <typename Body>
CUresult query(CUdeviceptr address, const Body& body) {
  ++standin_counters.pointer_queries;
  return entry([&] { body(*allocation_at(address)); });
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuPointerGetAttributes(unsigned n, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  return query(address, [&](const Allocation& found) {
    for (unsigned i = 0; i < n; ++i) describe(found, address, attributes[i], values[i]);
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return query(address, [&](const Allocation& found) {
    require(found.kind != Kind::pageable);
    describe(found, address, attribute, value);
  });
}

CUresult cuPointerSetAttribute(const void*, CUpointer_attribute attribute, CUdeviceptr address) {
  return entry([&] {
    const Kind kind = allocation_at(address)->kind;
    require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && kind != Kind::pageable);
    require(kind != Kind::mapped, CUDA_ERROR_NOT_SUPPORTED);
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return query(address, [&](const Allocation& found) {
    current_context();
    require(found.kind != Kind::pageable, CUDA_ERROR_NOT_FOUND);
    if (base != nullptr) *base = found.base;
    if (bytes != nullptr) *bytes = found.bytes;
  });
}

// Nobody can give advice or prefetch here, so the answers are those of fresh memory.
CUresult cuMemRangeGetAttribute(void* data, size_t data_bytes, CUmem_range_attribute attribute,
                                CUdeviceptr address, size_t bytes) {
  return query(address, [&](const Allocation& found) {
    require(found.kind == Kind::managed && bytes > 0);
    resolve(address, bytes, reading);
    const bool list = attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
    require(list ? data_bytes > 0 && data_bytes % sizeof(int) == 0 : data_bytes == sizeof(int));
    const bool names_device = list || attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION ||
                              attribute == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION;
    std::fill_n(static_cast<int*>(data), data_bytes / sizeof(int),
                names_device ? CU_DEVICE_INVALID : 0);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* device_pointer, void* memory, unsigned flags) {
  return query(address_of(memory), [&](const Allocation& found) {
    current_context();
    require(flags == 0 && (found.kind == Kind::pinned || found.kind == Kind::registered));
    *device_pointer = address_of(memory);
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return entry([&] { *pool = &default_pools[device_index(device)]; });
}
