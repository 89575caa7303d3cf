// A CUDA driver for tests on machines with no GPU. It proves logic, never speed.
//
// The host cannot touch its device memory, and its streams run as late as they can, so code that
// would only be lucky on a GPU crashes or gets wrong data here.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <cstddef>

#include "counters.hpp"

namespace standin {

inline constexpr int device_count = 2;
inline constexpr size_t device_bytes = size_t{16} << 30;

struct Refusal {
  CUresult result;
};

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Refusal{otherwise};
}

// What a GPU would answer with a fault, or a real driver with a crash.
[[noreturn]] void fault(const char* reason);

bool initialized();
int driver_version();
bool switched_on(const char* variable);
// If the variable names a FIFO, waits until a writer has opened and closed it.
void pause_if_asked(const char* variable);

// Refuses an ordinal that names no device.
size_t device_index(int device);
bool can_reach(int device, int other_device);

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

// The one T, never destroyed, since other libraries still call the driver at exit.
template <typename T>
T& immortal() {
  static T* const only = new T;
  return *only;
}

struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace standin
