#include "addresses.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>

namespace standin {
namespace {

constexpr size_t space_bytes = 4 * device_bytes;
std::atomic<CUdeviceptr> space_start = 0;

struct AddressSpace {
  AddressSpace() {
    void* const both = mmap(nullptr, 2 * space_bytes, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (both == MAP_FAILED) fault("cannot reserve the device's address space");
    space_start = address_of(both);
    gaps[space_start] = space_start + space_bytes;
  }

  std::mutex mutex;
  std::map<CUdeviceptr, CUdeviceptr> gaps;  // from start to end
};

}  // namespace

size_t page_bytes() { return static_cast<size_t>(getpagesize()); }

Addresses::Addresses(size_t bytes, size_t alignment) : bytes_(round_up(bytes, page_bytes())) {
  auto& [mutex, gaps] = immortal<AddressSpace>();
  const std::lock_guard held(mutex);
  for (const auto& gap : gaps) {
    const auto [start, end] = gap;
    base_ = round_up(start, alignment);
    if (base_ >= end || end - base_ < bytes_) continue;
    gaps.erase(start);
    if (start < base_) gaps[start] = base_;
    if (base_ + bytes_ < end) gaps[base_ + bytes_] = end;
    return;
  }
  throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
}

Addresses::~Addresses() {
  auto& [mutex, gaps] = immortal<AddressSpace>();
  const std::lock_guard held(mutex);
  CUdeviceptr end = base_ + bytes_;
  if (const auto next = gaps.extract(end)) end = next.mapped();
  const auto after = gaps.lower_bound(base_);
  const bool joins = after != gaps.begin() && std::prev(after)->second == base_;
  gaps[joins ? std::prev(after)->first : base_] = end;
}

bool is_device_address(CUdeviceptr address) {
  return space_start != 0 && address - space_start < space_bytes;
}

std::byte* twin_of(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address + space_bytes);
}

}  // namespace standin
