// The front links nothing but libc, so that it costs next to nothing in a process that never starts
// MPI. This finds the program's MPI, and loads the core once that has started.
#pragma once

#include <atomic>

#include "preload/functions.hpp"

namespace ferry::preload {

// Where a call goes on to.
struct Next {
  std::atomic<void*> native = nullptr;    // MPI's own function
  std::atomic<void*> profiler = nullptr;  // a wrapper between the front and MPI, if there is one
};

extern constinit ByFunction<Next> next_functions;
extern constinit Core core;  // empty until it has started

[[gnu::cold]] void find_next(MpiFunction function, Counts counts);

[[gnu::always_inline]] inline const Next& next_of(MpiFunction function, Counts counts) {
  const Next& next = next_functions(function, counts);
  if (next.native.load(std::memory_order_acquire) == nullptr) [[unlikely]]
    find_next(function, counts);
  return next;
}

// The definition that the program would call without the front. Ends the process if there is none.
void* require_next(const char* name);

// If that cannot be done, one rank says why.
void start_core();

}  // namespace ferry::preload
