// Asks for a cache line ahead of its use.
#pragma once

namespace ferry {

// Without the empty asm, GCC takes a function that only prefetches for one that does nothing, and
// removes its calls.
[[gnu::always_inline]] inline void prefetch_for_reading(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

[[gnu::always_inline]] inline void prefetch_for_writing(const void* address) {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(address));  // the builtin gives this only with -mprfchw
#else
  __builtin_prefetch(address, 1);
  asm volatile("");
#endif
}

}  // namespace ferry
