#include "allocations.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace standin {
namespace {

// Nothing is unmapped under its lock, since UCX's hooks then take locks of their own.
struct AllocationTable {
  std::mutex mutex;
  std::map<CUdeviceptr, AllocationPointer> by_end;
  unsigned long long last_id = 0;
  AllocationPointer pageable = std::make_shared<Allocation>();
};

// Whether the range is allocated, and `allowed` says so of each allocation. Only mapped memory
// continues from one into the next.
template <typename Allowed>
bool covered(CUdeviceptr address, size_t bytes, const Allowed& allowed) {
  for (AllocationPointer part = allocation_at(address); part->kind != Kind::pageable;) {
    if (!allowed(*part)) return false;
    const CUdeviceptr end = part->base + part->bytes;
    if (bytes <= end - address) return true;
    if (part->kind != Kind::mapped) return false;
    part = allocation_at(end);
    if (part->kind != Kind::mapped) return false;
  }
  return false;
}

bool kernel_may_touch(CUcontext context, const Allocation& allocation) {
  switch (allocation.kind) {
    case Kind::device:
    case Kind::opened: return allocation.context == context;
    case Kind::pooled: return allocation.device == context->device;
    case Kind::mapped: return allocation.access[device_index(context->device)] >= reading;
    default: return true;
  }
}

void place(Allocation& allocation) {
  if (allocation.kind == Kind::registered) return;
  if (allocation.kind == Kind::pinned || allocation.kind == Kind::managed) {
    allocation.view.emplace(*allocation.block, allocation.bytes, nullptr);
    allocation.base = address_of(allocation.view->data());
    return;
  }
  if (!allocation.addresses) {
    allocation.addresses = std::make_shared<Addresses>(allocation.bytes, page_bytes());
    allocation.base = allocation.addresses->base();
  }
  allocation.view.emplace(*allocation.block, allocation.bytes, twin_of(allocation.base));
}

}  // namespace

CUdeviceptr add_allocation(const AllocationPointer& allocation) {
  place(*allocation);
  auto& table = immortal<AllocationTable>();
  const std::lock_guard held(table.mutex);
  const CUdeviceptr end = allocation->base + allocation->bytes;
  const auto next = table.by_end.upper_bound(allocation->base);
  require(next == table.by_end.end() || next->second->base >= end,
          CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  allocation->id = ++table.last_id;
  table.by_end[end] = allocation;
  return allocation->base;
}

// The caller's reference keeps it mapped until the lock is free.
void remove_allocation(const Allocation& allocation) {
  auto& table = immortal<AllocationTable>();
  const std::lock_guard held(table.mutex);
  table.by_end.erase(allocation.base + allocation.bytes);
}

AllocationPointer allocation_at(CUdeviceptr address) {
  auto& table = immortal<AllocationTable>();
  const std::lock_guard held(table.mutex);
  const auto next = table.by_end.upper_bound(address);
  const bool known = next != table.by_end.end() && next->second->base <= address;
  return known ? next->second : table.pageable;
}

std::vector<AllocationPointer> all_allocations() {
  auto& table = immortal<AllocationTable>();
  const std::lock_guard held(table.mutex);
  std::vector<AllocationPointer> all;
  all.reserve(table.by_end.size());
  for (const auto& [end, allocation] : table.by_end) all.push_back(allocation);
  return all;
}

void take_allocations(const std::function<bool(const Allocation&)>& chosen) {
  for (const AllocationPointer& allocation : all_allocations()) {
    if (chosen(*allocation)) remove_allocation(*allocation);
  }
}

Range resolve(CUdeviceptr address, size_t bytes, CUmemAccess_flags needed) {
  const AllocationPointer first = allocation_at(address);
  const bool inside = covered(address, bytes, [&](const Allocation& part) {
    const auto suffices = [&](const auto& granted) { return granted >= needed; };
    return part.kind != Kind::mapped || std::ranges::any_of(part.access, suffices);
  });
  // A registration is of pages, and says nothing about where the caller's buffer ends.
  if (first->kind == Kind::pageable || (first->kind == Kind::registered && !inside)) {
    require(!is_device_address(address));
    return {};
  }
  require(inside);
  return {first->kind, first->foreign};
}

std::byte* reach(CUdeviceptr address, size_t bytes) {
  const bool allocated = covered(address, bytes, [](const Allocation& part) {
    if (!part.usable) fault("access to pool memory before its stream allocated it");
    return true;
  });
  if (!allocated) fault("access outside any allocation");
  return is_device_address(address) ? twin_of(address) : reinterpret_cast<std::byte*>(address);
}

std::byte* reach_from(CUcontext context, const std::byte* data, size_t bytes) {
  std::byte* const reached = reach(address_of(data), bytes);
  if (!covered(address_of(data), bytes, std::bind_front(kernel_may_touch, context))) {
    fault("a kernel touched another device's or context's memory");
  }
  return reached;
}

}  // namespace standin
