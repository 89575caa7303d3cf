#include "driver.hpp"

#include <dlfcn.h>

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <thread>

#include "check.hpp"

namespace ranks::driver {
namespace {

constexpr int api_version = 12000;
constexpr unsigned attach_global = 1;
constexpr unsigned stream_non_blocking = 1;

void* find(const char* name) {
  using Lookup = int(const char*, void**, int, uint64_t, int*);
  static Lookup* const lookup = [] {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    void* symbol = library ? dlsym(library, "cuGetProcAddress_v2") : nullptr;
    if (!symbol) throw std::runtime_error(std::string("no CUDA driver: ") + dlerror());
    return reinterpret_cast<Lookup*>(symbol);
  }();
  void* function = nullptr;
  int found = 0;
  if (lookup(name, &function, api_version, 0, &found) != 0 || !function) {
    throw std::runtime_error(std::string("the CUDA driver lacks ") + name);
  }
  return function;
}

// Handles and device addresses are passed as pointers, which the C calling convention allows.
template <typename... Arguments>
void call(const char* name, Arguments... arguments) {
  if (const int error = reinterpret_cast<int (*)(Arguments...)>(find(name))(arguments...)) {
    throw std::runtime_error(name + (" failed with CUDA error " + std::to_string(error)));
  }
}

template <typename... Arguments>
void call_in_context(const char* name, Arguments... arguments) {
  static void* const primary = [] {
    int device = 0;
    void* context = nullptr;
    call("cuInit", 0U);
    call("cuDeviceGet", &device, 0);
    call("cuDevicePrimaryCtxRetain", &context, device);
    return context;
  }();
  call("cuCtxSetCurrent", primary);
  call(name, arguments...);
}

void pause(void*) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }

}  // namespace

void* allocate(size_t bytes, bool managed) {
  void* device = nullptr;
  if (managed) {
    call_in_context("cuMemAllocManaged", &device, bytes, attach_global);
  } else {
    call_in_context("cuMemAlloc", &device, bytes);
  }
  return device;
}

void release(void* device) noexcept {
  try {
    call_in_context("cuMemFree", device);
  } catch (const std::exception& error) {
    report_failure(error.what());
  }
}

void upload(void* device, const void* host, size_t bytes) {
  call_in_context("cuMemcpyHtoD", device, host, bytes);
  synchronize(nullptr);  // a copy from pageable memory may still be in flight
}

void download(void* host, const void* device, size_t bytes) {
  call_in_context("cuMemcpyDtoH", host, device, bytes);
}

void* create_stream() {
  void* stream = nullptr;
  call_in_context("cuStreamCreate", &stream, stream_non_blocking);
  return stream;
}

void destroy_stream(void* stream) { call_in_context("cuStreamDestroy", stream); }

void synchronize(void* stream) { call_in_context("cuStreamSynchronize", stream); }

void copy_late(void* target, const void* source, size_t bytes, void* stream) {
  call_in_context("cuLaunchHostFunc", stream, &pause, nullptr);
  call("cuMemcpyDtoDAsync", target, source, bytes, stream);
}

void run_late(void (*function)(void*), void* argument, void* stream) {
  call_in_context("cuLaunchHostFunc", stream, &pause, nullptr);
  call("cuLaunchHostFunc", stream, function, argument);
}

void* allocate_pinned(size_t bytes) {
  void* host = nullptr;
  call_in_context("cuMemHostAlloc", &host, bytes, 0U);
  return host;
}

void release_pinned(void* host) { call_in_context("cuMemFreeHost", host); }

void* current_context() {
  void* context = nullptr;
  call("cuCtxGetCurrent", &context);
  return context;
}

}  // namespace ranks::driver
