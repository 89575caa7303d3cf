// A CUDA driver for tests on machines with no GPU. It proves logic, never speed.
//
// The host cannot touch its device memory, and its streams run as late as they can, so code that
// would only be lucky on a GPU crashes or gets wrong data here.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <cstddef>
#include <functional>
#include <memory>

#include "counters.hpp"

struct CUctx_st {
  int device = 0;
  std::atomic<int> references = 0;
};

namespace standin {

inline constexpr int device_count = 2;
inline constexpr size_t device_bytes = size_t{16} << 30;

struct Refusal {
  CUresult result;
};

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Refusal{otherwise};
}

// What a GPU would answer with a fault.
[[noreturn]] void fault(const char* reason);

bool initialized();
CUcontext primary_context(int device);
CUcontext current_context();  // refuses if there is none

bool is_counted(const void* return_address);

// Inlined into an entry point, so that it sees that one's caller.
[[gnu::always_inline]] inline void count(StandinCounters::Counter& counter) {
  if (is_counted(__builtin_return_address(0))) ++counter;
}

// Runs the body of an entry point.
template <typename Body>
CUresult entry(const Body& body) {
  try {
    require(initialized(), CUDA_ERROR_NOT_INITIALIZED);
    body();
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.result;
  }
}

// Queues work, which must not block, in the stream's order.
void submit(CUstream stream, std::function<void()> work);
void synchronize(CUstream stream);
void synchronize_context(CUcontext context);
CUcontext context_of(CUstream stream);

enum class Kind { pageable, device, managed, pinned, registered };

struct Range {
  Kind kind = Kind::pageable;
  int device = 0;
  std::byte* writable = nullptr;  // where this process can reach the bytes
};

// Refuses a range that runs off the end of its allocation.
Range resolve(CUdeviceptr address, size_t bytes);
// For work that is running: faults unless the range is still allocated.
std::byte* reach(CUdeviceptr address, size_t bytes);

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace standin
