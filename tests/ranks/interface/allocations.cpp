#include "allocations.hpp"

#include <cerrno>
#include <cstddef>

namespace {

thread_local uint64_t allocations = 0;
thread_local uint64_t allocated_bytes = 0;

}  // namespace

uint64_t ranks::allocations_by_this_thread() { return allocations; }
uint64_t ranks::bytes_allocated_by_this_thread() { return allocated_bytes; }

#if !RANKS_SANITIZED

static void* counted(size_t bytes, void* block) {
  ++allocations;
  allocated_bytes += bytes;
  return block;
}

#pragma GCC visibility push(default)
extern "C" {

void* libc_malloc(size_t) asm("__libc_malloc");
void* libc_calloc(size_t, size_t) asm("__libc_calloc");
void* libc_realloc(void*, size_t) asm("__libc_realloc");
void* libc_memalign(size_t, size_t) asm("__libc_memalign");

void* malloc(size_t bytes) { return counted(bytes, libc_malloc(bytes)); }
void* calloc(size_t n, size_t bytes) { return counted(n * bytes, libc_calloc(n, bytes)); }
void* realloc(void* block, size_t bytes) { return counted(bytes, libc_realloc(block, bytes)); }

void* aligned_alloc(size_t alignment, size_t bytes) {
  return counted(bytes, libc_memalign(alignment, bytes));
}

int posix_memalign(void** block, size_t alignment, size_t bytes) {
  *block = aligned_alloc(alignment, bytes);
  return *block ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop

#endif
