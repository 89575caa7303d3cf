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

template <typename Release>
Allocation owned(void* device, Release release) {
  return {device, [release](void* memory) {
            try {
              release(memory);
            } catch (const std::exception& error) {
              report_failure(error.what());
            }
          }};
}

void free_memory(void* device) { call_in_context("cuMemFree", device); }

// CUmemAllocationProp and CUmemAccessDesc, for the first device.
struct ChunkProperties {
  int pinned = 1, shared_by_descriptor = 1, on_a_device = 1, device = 0;
  uint64_t unused[2]{};
};
struct Access {
  int on_a_device = 1, device = 0, read_and_write = 3;
};

}  // namespace

Allocation allocate_plain(size_t bytes) {
  void* device = nullptr;
  call_in_context("cuMemAlloc", &device, bytes);
  return owned(device, free_memory);
}

Allocation allocate_managed(size_t bytes) {
  void* device = nullptr;
  call_in_context("cuMemAllocManaged", &device, bytes, attach_global);
  return owned(device, free_memory);
}

Allocation allocate_pooled(size_t bytes) {
  void* device = nullptr;
  call_in_context("cuMemAllocAsync", &device, bytes, nullptr);
  synchronize(nullptr);
  return owned(device, [](void* memory) { call_in_context("cuMemFreeAsync", memory, nullptr); });
}

Allocation allocate_mapped(size_t bytes) {
  constexpr size_t granule = size_t{2} << 20;
  const size_t chunk = (bytes / 2 / granule + 1) * granule;
  const ChunkProperties properties;
  const Access access;
  char* base = nullptr;
  call_in_context("cuMemAddressReserve", &base, 2 * chunk, size_t{0}, nullptr, uint64_t{0});
  for (char* at : {base, base + chunk}) {
    uint64_t handle = 0;
    call("cuMemCreate", &handle, chunk, &properties, uint64_t{0});
    call("cuMemMap", at, chunk, size_t{0}, handle, uint64_t{0});
    call("cuMemRelease", handle);
  }
  call("cuMemSetAccess", base, 2 * chunk, &access, size_t{1});
  return owned(base + chunk - bytes / 128 * 64, [=](void*) {
    for (char* at : {base, base + chunk}) call_in_context("cuMemUnmap", at, chunk);
    call("cuMemAddressFree", base, 2 * chunk);
  });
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
