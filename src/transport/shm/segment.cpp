#include "transport/shm/segment.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "base/error.hpp"

namespace ferry {
namespace {

constexpr size_t ring_budget = 5 * MiB;
constexpr size_t largest_page = 64 * KiB;

constexpr size_t page_aligned(size_t bytes) {
  return (bytes + largest_page - 1) / largest_page * largest_page;
}

}  // namespace

// Linux before 5.14 refuses, and the faults come as they would have.
void map_in_one_go(void* data, size_t bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older headers lack
  const size_t into_page = reinterpret_cast<uintptr_t>(data) % static_cast<size_t>(getpagesize());
  madvise(static_cast<std::byte*>(data) - into_page, into_page + bytes, populate_write);
}

Segment::Layout::Layout(size_t ranks)
    : cells(std::clamp<size_t>(std::bit_floor(ring_budget / sizeof(Cell) / ranks), 4, 256)),
      receipts(sizeof(Presence)),
      rings(receipts + ranks * sizeof(Receipt)),
      slots(page_aligned(rings + ranks * cells * sizeof(Cell))),
      region_bytes(slots + slot_count * slot_bytes),
      total_bytes(ranks * region_bytes) {}

Descriptor Segment::create(size_t ranks) {
  Descriptor file(memfd_create("ferry", MFD_CLOEXEC));
  if (!file.valid() || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 ||
      ftruncate(file.get(), static_cast<off_t>(Layout(ranks).total_bytes)) != 0) {
    fail_with_errno("create shared memory");
  }
  return file;
}

Segment::Segment(const Descriptor& file, size_t ranks)
    : layout_(ranks),
      base_(static_cast<std::byte*>(
          mmap(nullptr, layout_.total_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0))) {
  if (base_ == MAP_FAILED) fail_with_errno("map shared memory");
  madvise(base_, layout_.total_bytes, MADV_DONTFORK);
}

Segment::~Segment() { munmap(base_, layout_.total_bytes); }

}  // namespace ferry
