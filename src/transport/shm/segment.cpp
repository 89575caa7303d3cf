#include "transport/shm/segment.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "transport/shm/pages.hpp"

namespace ferry {
namespace {

constexpr size_t ring_budget = 5 * MiB;
constexpr size_t largest_page = 64 * KiB;

}  // namespace

SharedSegment::Layout::Layout(size_t ranks)
    : cells(std::clamp<size_t>(std::bit_floor(ring_budget / sizeof(Cell) / ranks), 4, 256)),
      copy_table(ranks * sizeof(Presence)),
      common_bytes(round_up(copy_table + sizeof(CopyTuner::Table), largest_page)),
      rings(ranks * sizeof(Receipt)),
      slots(round_up(rings + ranks * cells * sizeof(Cell), largest_page)),
      region_bytes(slots + slot_count * slot_bytes),
      total_bytes(common_bytes + ranks * region_bytes) {}

void SharedSegment::check_limits(size_t ranks) {
  require_file_size(Layout(ranks).total_bytes,
                    join("the shared memory of ", ranks, ranks == 1 ? " rank" : " ranks"));
}

Descriptor SharedSegment::create(size_t ranks) {
  check_limits(ranks);
  Descriptor file(memfd_create("ferry", MFD_CLOEXEC));
  if (!file.valid() || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 ||
      ftruncate(file.get(), static_cast<off_t>(Layout(ranks).total_bytes)) != 0) {
    fail_with_errno("create shared memory");
  }
  return file;
}

SharedSegment::SharedSegment(const Descriptor& file, size_t ranks)
    : layout_(ranks), base_(map_shared(file, layout_.total_bytes)) {
  if (base_ == nullptr)
    fail_with_errno(join("map ", layout_.total_bytes, " bytes of shared memory").c_str());
}

SharedSegment::~SharedSegment() { munmap(base_, layout_.total_bytes); }

}  // namespace ferry
