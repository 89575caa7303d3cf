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
  free_ = FreeRanges(huge_page_bytes());
  free_.add({0, bytes});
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
  const std::optional<size_t> offset = free_.find(length);
  if (!offset) {
    fail(FERRY_ERR_SYSTEM, "cannot allocate ", bytes, " bytes: no free range is that long");
  }
  commit(*offset, length);
  madvise(base_ + *offset, length, MADV_DODUMP);
  free_.remove({*offset, length});
  used_.emplace(*offset, length);
  return base_ + *offset;
}

bool Heap::take_pages(size_t offset, size_t bytes) {
  return fallocate(file_.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)) == 0;
}

// Takes as many huge pages as the kernel will give. They speed up long copies and the program too.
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
  constexpr size_t step =
      4 * MiB;  // a signal makes fallocate undo all its work, so keep calls short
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

// Uses madvise and not fallocate, because UCX intercepts madvise and drops its NIC registration of
// those pages. Returns false for locked memory, which the kernel does not discard.
bool Heap::discard(size_t offset, size_t bytes) {
  return madvise(base_ + offset, bytes, MADV_REMOVE) == 0;
}

// Each excluded range splits the mapping, and once a process has vm.max_map_count mappings, mmap
// and malloc fail. So when there are many free ranges, the short ones stay in the dump as zeros.
void Heap::exclude_from_core_dumps(FreeRanges::Range range) {
  constexpr size_t many_ranges = 1024;
  if (free_.count() > many_ranges && range.length < 2 * MiB) return;
  madvise(base_ + range.offset, range.length, MADV_DONTDUMP);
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
  const FreeRanges::Range range{found->first, found->second};
  used_.erase(found);
  exclude_from_core_dumps(free_.add(range));
  return true;
}

}  // namespace ferry
