// Virtual memory management: chunks from cuMemCreate, mapped into reserved addresses.
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>

#include "allocations.hpp"
#include "hookable.hpp"

namespace standin {
namespace {

constexpr int by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr int by_fabric = CU_MEM_HANDLE_TYPE_FABRIC;

struct Chunk {
  std::shared_ptr<Block> block;
  int device;
  int handle_types;
  bool foreign;
  int references = 0;  // of its handle, which mappings do not need
};

struct VirtualMemory {
  std::mutex mutex;
  std::map<CUmemGenericAllocationHandle, std::shared_ptr<Chunk>> chunks;
  std::map<CUdeviceptr, std::shared_ptr<Addresses>> reservations;  // by their ends

  CUmemGenericAllocationHandle retain(const std::shared_ptr<Chunk>& chunk) {
    ++chunk->references;
    return chunks.try_emplace(address_of(chunk.get()), chunk).first->first;
  }

  const std::shared_ptr<Chunk>& chunk(CUmemGenericAllocationHandle handle) const {
    if (!chunks.contains(handle)) fault("used an allocation handle after releasing it");
    return chunks.at(handle);
  }

  const std::shared_ptr<Addresses>& reservation(CUdeviceptr base, size_t bytes) const {
    const auto found = reservations.upper_bound(base);
    require(found != reservations.end() && found->second->base() <= base &&
            bytes <= found->first - base);
    return found->second;
  }
};

template <typename Body>
CUresult virtual_entry(const Body& body) {
  return entry([&] {
    auto& state = immortal<VirtualMemory>();
    const std::lock_guard held(state.mutex);
    body(state);
  });
}

int device_at(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
  device_index(location.id);
  return location.id;
}

// A UCX built without pidfd_getfd shares mapped memory by fabric handles only. STANDIN_FABRIC=1
// gives one to every chunk that can be exported.
int handle_types_for(int requested) {
  require((requested & ~(by_descriptor | by_fabric)) == 0);
  if (requested != 0 && switched_on("STANDIN_FABRIC")) return requested | by_fabric;
  require((requested & by_fabric) == 0, CUDA_ERROR_NOT_PERMITTED);
  return requested;
}

bool any_mapped(CUdeviceptr base, size_t bytes) {
  for (size_t at = 0; at < bytes; at += granularity) {
    if (allocation_at(base + at)->kind == Kind::mapped) return true;
  }
  return false;
}

// Refuses unless whole mappings fill the range.
std::vector<AllocationPointer> mappings_in(CUdeviceptr base, size_t bytes) {
  require(bytes > 0);
  std::vector<AllocationPointer> mappings;
  for (size_t at = 0; at < bytes; at += mappings.back()->bytes) {
    const Allocation& next = *mappings.emplace_back(allocation_at(base + at));
    require(next.kind == Kind::mapped && next.base == base + at && next.bytes <= bytes - at);
  }
  return mappings;
}

void grant(Allocation& mapping, const CUmemAccessDesc& access) {
  const int device = device_at(access.location);
  require(can_reach(device, mapping.device), CUDA_ERROR_INVALID_DEVICE);
  mapping.access[device_index(device)] = access.flags;
  // Kernels do not say which memory they write, so the processor checks that.
  const auto writes = [](const auto& granted) { return granted == writing; };
  mprotect(mapping.view->data(), mapping.bytes,
           PROT_READ | (std::ranges::any_of(mapping.access, writes) ? PROT_WRITE : 0));
}

std::shared_ptr<File> shared_file(void* shareable, int type) {
  if (type == by_fabric) {
    FileName name{};
    memcpy(&name, shareable, sizeof name);
    return File::open(name);
  }
  require(type == by_descriptor);
  return std::make_shared<File>(fcntl(static_cast<int>(address_of(shareable)), F_DUPFD_CLOEXEC, 0));
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  return entry([&] {
    device_at(properties->location);
    *bytes = granularity;
  });
}

// The address that the caller would like is only a hint.
CUresult cuMemAddressReserve(CUdeviceptr* base, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  return virtual_entry([&](VirtualMemory& state) {
    require(bytes > 0 && bytes % granularity == 0 && std::popcount(alignment) <= 1 && flags == 0);
    const auto addresses = std::make_shared<Addresses>(bytes, std::max(alignment, granularity));
    *base = addresses->base();
    state.reservations[*base + bytes] = addresses;
  });
}

CUresult cuMemAddressFree(CUdeviceptr base, size_t bytes) {
  return virtual_entry([&](VirtualMemory& state) {
    require(state.reservation(base, bytes)->bytes() == bytes && !any_mapped(base, bytes));
    state.reservations.erase(base + bytes);
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  ++standin_counters.allocations;
  return virtual_entry([&](VirtualMemory& state) {
    require(bytes > 0 && bytes % granularity == 0 && flags == 0);
    require(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    require(bytes <= device_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    const int device = device_at(properties->location);
    const int types = handle_types_for(properties->requestedHandleTypes);
    const auto block = types != 0 ? Block::alone(bytes) : std::make_shared<Block>(bytes);
    *handle = state.retain(std::make_shared<Chunk>(Chunk{block, device, types, false}));
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return virtual_entry([&](VirtualMemory& state) {
    if (--state.chunk(handle)->references == 0) state.chunks.erase(handle);
  });
}

HOOKABLE(cuMemMap);
CUresult cuMemMap(CUdeviceptr base, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return virtual_entry([&](VirtualMemory& state) {
    const std::shared_ptr<Chunk>& chunk = state.chunk(handle);
    require(bytes > 0 && base % granularity == 0 && bytes % granularity == 0 && flags == 0);
    require(offset == 0 && bytes == chunk->block->bytes(), CUDA_ERROR_NOT_SUPPORTED);
    const auto mapping = std::make_shared<Allocation>();
    mapping->addresses = state.reservation(base, bytes);
    require(!any_mapped(base, bytes));
    mapping->kind = Kind::mapped;
    mapping->device = chunk->device;
    mapping->base = base;
    mapping->bytes = bytes;
    mapping->foreign = chunk->foreign;
    mapping->handle_types = chunk->handle_types;
    mapping->block = chunk->block;
    mapping->origin = chunk;
    add_allocation(mapping);
  });
}

// It waits for nothing, so work that still uses the memory faults.
HOOKABLE(cuMemUnmap);
CUresult cuMemUnmap(CUdeviceptr base, size_t bytes) {
  return virtual_entry([&](VirtualMemory&) {
    for (const AllocationPointer& mapping : mappings_in(base, bytes)) {
      remove_allocation(*mapping);
      // Now, or a thread that still holds it would unmap whatever is mapped here next.
      mapping->view.reset();
    }
  });
}

CUresult cuMemSetAccess(CUdeviceptr base, size_t bytes, const CUmemAccessDesc* access, size_t n) {
  return virtual_entry([&](VirtualMemory&) {
    require(n > 0);
    for (const AllocationPointer& mapping : mappings_in(base, bytes)) {
      for (size_t i = 0; i < n; ++i) grant(*mapping, access[i]);
    }
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  ++standin_counters.pointer_queries;
  return virtual_entry([&](VirtualMemory& state) {
    const AllocationPointer found = allocation_at(address_of(address));
    require(found->kind == Kind::mapped);
    *handle = state.retain(std::static_pointer_cast<Chunk>(found->origin));
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                                CUmemGenericAllocationHandle handle) {
  return virtual_entry([&](VirtualMemory& state) {
    const Chunk& chunk = *state.chunk(handle);
    *properties = {};
    properties->type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties->requestedHandleTypes = static_cast<CUmemAllocationHandleType>(chunk.handle_types);
    properties->location = {CU_MEM_LOCATION_TYPE_DEVICE, chunk.device};
  });
}

CUresult cuMemExportToShareableHandle(void* shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return virtual_entry([&](VirtualMemory& state) {
    const Chunk& chunk = *state.chunk(handle);
    require((chunk.handle_types & type) != 0 && flags == 0);
    chunk.block->publish(chunk.device, chunk.handle_types);
    const FileName& file = chunk.block->file();
    if (type == by_fabric) {
      memcpy(shareable, &file, sizeof file);
      return;
    }
    const int descriptor = fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0);
    require(descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    *static_cast<int*>(shareable) = descriptor;
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shareable,
                                        CUmemAllocationHandleType type) {
  ++standin_counters.allocations;
  return virtual_entry([&](VirtualMemory& state) {
    require(!switched_on("STANDIN_NO_IPC"), CUDA_ERROR_NOT_SUPPORTED);
    const auto block = Block::open(shared_file(shareable, type), 0);
    const Block::Label label = block->label();
    *handle =
        state.retain(std::make_shared<Chunk>(Chunk{block, label.device, label.handle_types, true}));
  });
}
