#include "transport/shm/heap.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/types.hpp"
#include "transport/shm/pages.hpp"

namespace ferry {
namespace {

size_t machine_bytes() { return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * page_bytes(); }

}  // namespace

Heap& Heap::of_this_process() {
  static auto& heap = *new Heap;
  return heap;
}

void Heap::disown() {
  file_ = {};
  new (this) Heap;  // another thread may have been changing the ranges, so they are not destroyed
}

// Maps all that the heap may ever hold, so that telling its buffers from others is one comparison.
void Heap::open(size_t least_bytes) {
  Descriptor file(memfd_create("ferry-heap", MFD_CLOEXEC));
  struct stat facts {};
  if (!file.valid() || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 ||
      fstat(file.get(), &facts) != 0) {
    fail_with_errno("create shared memory");
  }
  // Under `ulimit -v`, half is left for the rest of the program.
  size_t bytes = std::max(least_bytes, std::min(2 * machine_bytes(), limit_on(RLIMIT_AS) / 2));
  std::byte* base = nullptr;
  for (;; bytes = std::max(bytes / 2, least_bytes)) {
    bytes -= bytes % page_bytes();
    base = map_shared(file, bytes);
    if (base != nullptr) break;
    if (bytes == least_bytes) fail_with_errno("map shared memory");
  }
  free_.emplace(0, bytes);
  file_ = std::move(file);
  inode_ = static_cast<uint32_t>(facts.st_ino);
  base_ = base;
}

std::byte* Heap::allocate(size_t bytes) {
  if (bytes > machine_bytes()) {
    fail(FERRY_ERR_SYSTEM, "cannot allocate ", bytes, " bytes: this machine has ", machine_bytes());
  }
  const size_t length = round_up(bytes, page_bytes());
  const std::lock_guard hold(mutex_);
  if (base_ == nullptr) open(length);
  for (const size_t alignment :
       {length >= huge_page_bytes() ? huge_page_bytes() : page_bytes(), page_bytes()}) {
    const auto gap = std::find_if(free_.begin(), free_.end(), [&](const auto& range) {
      return round_up(range.first, alignment) + length <= range.first + range.second;
    });
    if (gap != free_.end()) return carve(gap, round_up(gap->first, alignment), length);
  }
  fail(FERRY_ERR_SYSTEM, "cannot allocate ", bytes, " bytes: no free range is that long");
}

std::byte* Heap::carve(Ranges::iterator gap, size_t offset, size_t bytes) {
  const size_t before = offset - gap->first;
  const size_t after = gap->second - before - bytes;
  commit(offset, bytes);
  madvise(base_ + offset, bytes, MADV_DODUMP);
  used_.emplace(offset, bytes);
  free_.erase(gap);
  if (before > 0) free_.emplace(offset - before, before);
  if (after > 0) free_.emplace(offset + bytes, after);
  return base_ + offset;
}

bool Heap::take_pages(size_t offset, size_t bytes) {
  return fallocate(file_.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)) == 0;
}

// As many as can be had. Long copies are faster in them, and so is the program's own work.
void Heap::take_huge_pages(size_t offset, size_t bytes) {
  const size_t huge = huge_page_bytes();
  if (huge == page_bytes()) return;
  for (size_t at = round_up(offset, huge); at + huge <= offset + bytes; at += huge) {
    if (!take_pages(at + huge - 1, 1) || !make_huge_page(base_ + at)) return;
  }
}

// Takes the pages now, so that a lack of them is an error here and not a SIGBUS later.
void Heap::commit(size_t offset, size_t bytes) {
  require_file_size(offset + bytes, join("allocating ", bytes, " bytes of shared memory"));
  take_huge_pages(offset, bytes);
  constexpr size_t step = 4 * MiB;  // a signal undoes a whole call
  for (size_t done = 0; done < bytes;) {
    const size_t length = std::min(step, bytes - done);
    if (take_pages(offset + done, length)) {
      done += length;
    } else if (const int cause = errno; cause != EINTR) {
      discard(offset, bytes);
      errno = cause;
      fail_with_errno("allocate shared memory");
    }
  }
  if (offset + bytes > file_bytes_) file_bytes_ = offset + bytes;
}

// By address and not through the file, so that UCX hears of it and forgets the pages that it has
// registered with a NIC. The kernel refuses for locked memory.
bool Heap::discard(size_t offset, size_t bytes) {
  return madvise(base_ + offset, bytes, MADV_REMOVE) == 0;
}

size_t Heap::length_of(const void* buffer) {
  const std::lock_guard hold(mutex_);
  const auto found =
      used_.find(reinterpret_cast<uintptr_t>(buffer) - reinterpret_cast<uintptr_t>(base_));
  return found != used_.end() ? found->second : 0;
}

bool Heap::release(void* buffer) {
  const std::lock_guard hold(mutex_);
  const auto found =
      used_.find(reinterpret_cast<uintptr_t>(buffer) - reinterpret_cast<uintptr_t>(base_));
  if (found == used_.end()) return false;
  if (!discard(found->first, found->second)) std::memset(buffer, 0, found->second);
  madvise(buffer, found->second, MADV_DONTDUMP);
  const auto gap = free_.insert(used_.extract(found)).position;
  const auto absorb_next = [&](Ranges::iterator range) {
    const auto next = std::next(range);
    if (next == free_.end() || range->first + range->second != next->first) return;
    range->second += next->second;
    free_.erase(next);
  };
  absorb_next(gap);
  if (gap != free_.begin()) absorb_next(std::prev(gap));
  return true;
}

}  // namespace ferry
