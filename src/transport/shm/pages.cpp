#include "transport/shm/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <string>

#include "base/bytes.hpp"

namespace ferry {
namespace {

// Older headers lack these constants. Older kernels refuse them, which costs only speed.
constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, Linux 5.14
constexpr int collapse = 25;        // MADV_COLLAPSE, Linux 6.1

size_t find_huge_page_bytes() {
  const std::string folder = "/sys/kernel/mm/transparent_hugepage/";
  std::string mode;
  size_t bytes = 0;
  std::getline(std::ifstream(folder + "enabled"), mode);
  std::ifstream(folder + "hpage_pmd_size") >> bytes;
  return bytes > 0 && mode.find("[never]") == std::string::npos ? bytes : page_bytes();
}

// Only a hint: another thread may take the range first.
void* find_aligned_range(size_t bytes) {
  const size_t alignment = huge_page_bytes();
  void* range = mmap(nullptr, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (range == MAP_FAILED) return nullptr;
  const uintptr_t start = reinterpret_cast<uintptr_t>(range);
  munmap(range, bytes + alignment);
  return reinterpret_cast<void*>(round_up(start, alignment));
}

}  // namespace

size_t page_bytes() { return static_cast<size_t>(getpagesize()); }

size_t huge_page_bytes() {
  static const size_t bytes = find_huge_page_bytes();
  return bytes;
}

std::byte* map_shared(const Descriptor& file, size_t bytes) {
  void* base =
      mmap(find_aligned_range(bytes), bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (base == MAP_FAILED) return nullptr;
  madvise(base, bytes, MADV_DONTFORK);
  madvise(base, bytes, MADV_DONTDUMP);
  return static_cast<std::byte*>(base);
}

void map_in_one_go(void* data, size_t bytes) {
  const size_t into_page = reinterpret_cast<uintptr_t>(data) % page_bytes();
  madvise(static_cast<std::byte*>(data) - into_page, into_page + bytes, populate_write);
}

// MADV_HUGEPAGE would not do: for shared memory, Linux ignores it by default.
bool make_huge_page(std::byte* data) { return madvise(data, huge_page_bytes(), collapse) == 0; }

}  // namespace ferry
