#include "ferrys_allocations.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

namespace {

std::atomic<bool> is_counting = false;
std::atomic<uint64_t> count = 0;

}  // namespace

uint64_t ranks::ferrys_allocations() {
  is_counting = true;
  return count;
}

#ifndef __SANITIZE_ADDRESS__

[[gnu::visibility("default")]] void* operator new(size_t bytes) {
  Dl_info caller{};
  if (is_counting && dladdr(__builtin_return_address(0), &caller) != 0 &&
      std::strstr(caller.dli_fname, "libferry") != nullptr) {
    ++count;
  }
  void* const memory = std::malloc(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

[[gnu::visibility("default")]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::visibility("default")]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

#endif
