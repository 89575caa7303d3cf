// CUDA as an application would use it: loads the driver and owns buffers of its own.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>

#include "cases.hpp"

namespace ferry::test {

inline void* driver_library() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error("no libcuda.so.1 on the library path");
  return library;
}

template <typename Function>
auto checked(const char* symbol) {
  auto* const function = reinterpret_cast<Function*>(dlsym(driver_library(), symbol));
  return [=](auto... arguments) {
    const CUresult result = function ? function(arguments...) : CUDA_ERROR_NOT_FOUND;
    if (result != CUDA_SUCCESS) throw std::runtime_error(join(symbol, " gave error ", result));
  };
}

// cuda.h turns a name into its versioned symbol on the way to QUOTED.
#define QUOTED(symbol) #symbol
#define CU(name) ferry::test::checked<decltype(name)>(QUOTED(name))

inline CUcontext use_device(int ordinal) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CU(cuInit)(0U);
  CU(cuDeviceGet)(&device, ordinal);
  CU(cuDevicePrimaryCtxRetain)(&context, device);
  CU(cuCtxSetCurrent)(context);
  return context;
}

inline CUdeviceptr address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

inline void write(std::byte* target, const Bytes& bytes) {
  CU(cuMemcpy)(address(target), address(bytes.data()), bytes.size());
  CU(cuStreamSynchronize)(CU_STREAM_LEGACY);
}

inline Bytes fetch(const std::byte* source, size_t size) {
  Bytes bytes(size);
  CU(cuMemcpy)(address(bytes.data()), address(source), size);
  return bytes;
}

}  // namespace ferry::test
