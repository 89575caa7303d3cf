#include "buffers.hpp"

#include <ferry/alloc.h>

#include <cstdlib>
#include <stdexcept>

#include "job.hpp"
#include "text.hpp"

namespace bench {
namespace {

constexpr size_t page = 4096;

Allocation allocate_host(size_t bytes) {
  void* memory = std::aligned_alloc(page, bytes);
  if (!memory) throw std::runtime_error(format("cannot allocate a buffer of %zu bytes", bytes));
  return {static_cast<std::byte*>(memory), std::free};
}

Allocation allocate_from_ferry(size_t bytes) {
  void* memory = nullptr;
  require(ferry_alloc(bytes, &memory));
  return {static_cast<std::byte*>(memory), ferry_free};
}

}  // namespace

Buffer::Buffer(size_t bytes, const Source& source) : device_(source.device) {
  const size_t padded = (bytes / page + 1) * page;
  switch (source.memory) {
    case Memory::host: memory_ = allocate_host(padded); break;
    case Memory::alloc: memory_ = allocate_from_ferry(padded); break;
    case Memory::device:
      memory_ = device_->allocate(padded, tools::DeviceMemory::plain);
      if (source.staged) twin_ = device_->allocate_pinned(padded);
  }
  fill(ordinary_byte, padded);
}

void Buffer::write(std::span<const std::byte> from) const {
  copy(data(), from.data(), from.size());
}

void Buffer::read(std::span<std::byte> to) const { copy(to.data(), data(), to.size()); }

void Buffer::copy(std::byte* to, const std::byte* from, size_t bytes) const {
  if (bytes == 0) return;
  if (device_) return device_->copy(to, from, bytes);
  std::memcpy(to, from, bytes);
}

}  // namespace bench
