#include "transport/shm/mapped_heap.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/log.hpp"
#include "base/shield.hpp"
#include "transport/shm/pages.hpp"

namespace ferry {

MappedHeap::~MappedHeap() {
  if (base_ != nullptr) munmap(base_, bytes_);
}

bool MappedHeap::grow(const HeapPlace& place, size_t least_bytes) {
  if (refused_) return false;
  const Shield shield;
  const size_t bytes = std::bit_ceil(std::max(least_bytes, 64 * MiB));
  std::byte* base = map(place, bytes);  // not mremap, which would lose huge-page alignment
  if (base == nullptr) {
    refused_ = true;
    inform("cannot map the ferry_alloc memory of process ", owner_, " (", std::strerror(errno),
           "), so it is treated as ordinary memory");
    return false;
  }
  if (base_ != nullptr) munmap(base_, bytes_);
  base_ = base;
  bytes_ = bytes;
  return true;
}

std::byte* MappedHeap::map(const HeapPlace& place, size_t bytes) const {
  // A /proc of another namespace would give some other process's file, which must not be opened.
  const std::string path = join("/proc/", owner_, "/fd/", place.descriptor);
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return nullptr;
  if (!S_ISREG(facts.st_mode) || facts.st_nlink != 0 ||
      static_cast<uint32_t>(facts.st_ino) != place.inode) {
    errno = ENOENT;
    return nullptr;
  }
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  return file.valid() ? map_shared(file, bytes) : nullptr;
}

}  // namespace ferry
