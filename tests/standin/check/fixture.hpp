// What the checks of the driver share.
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "../counters.hpp"

namespace checks {

inline void* driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error("no libcuda.so.1 on the library path");
  return dlsym(library, name);
}

inline void* driver_call(const char* name) {
  void* const call = driver_symbol(name);
  if (call == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
  return call;
}

inline void succeed(CUresult result, const char* name) {
  if (result != CUDA_SUCCESS) throw std::runtime_error(name + (" gave " + std::to_string(result)));
}

// TRY gives a call's result, and MUST throws unless that is success. cuda.h turns a name into its
// versioned symbol on the way to SYMBOL_TEXT.
#define SYMBOL_TEXT(symbol) #symbol
#define TRY(name, ...) \
  reinterpret_cast<decltype(&(name))>(checks::driver_call(SYMBOL_TEXT(name)))(__VA_ARGS__)
#define MUST(name, ...) checks::succeed(TRY(name, __VA_ARGS__), #name)

using Bytes = std::vector<unsigned char>;

inline constexpr size_t chunk_bytes = size_t{2} << 20;

inline CUdeviceptr address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

inline CUcontext use_primary(int device = 0) {
  CUcontext context = nullptr;
  MUST(cuInit, 0);
  MUST(cuDevicePrimaryCtxRetain, &context, device);
  MUST(cuCtxSetCurrent, context);
  return context;
}

inline void fill(CUdeviceptr memory, unsigned char value, size_t bytes) {
  MUST(cuMemsetD8, memory, value, bytes);
  MUST(cuStreamSynchronize, nullptr);
}

inline CUdeviceptr filled(unsigned char value, size_t bytes = chunk_bytes) {
  CUdeviceptr memory = 0;
  MUST(cuMemAlloc, &memory, bytes);
  fill(memory, value, bytes);
  return memory;
}

inline Bytes fetch(CUdeviceptr memory, size_t bytes) {
  Bytes fetched(bytes);
  MUST(cuMemcpyDtoH, fetched.data(), memory, bytes);
  return fetched;
}

template <typename T>
T attribute(CUdeviceptr memory, CUpointer_attribute name) {
  union {
    uint64_t room = 0;
    T value;
  } answer;
  void* target = &answer;
  MUST(cuPointerGetAttributes, 1, &name, &target, memory);
  return answer.value;
}

inline CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream = nullptr;
  MUST(cuStreamCreate, &stream, flags);
  return stream;
}

inline CUevent new_event() {
  CUevent event = nullptr;
  MUST(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return event;
}

inline uint32_t* pinned_words() {
  void* memory = nullptr;
  MUST(cuMemHostAlloc, &memory, 4096, CU_MEMHOSTALLOC_DEVICEMAP);
  std::fill_n(static_cast<uint32_t*>(memory), 1024, 0);
  return static_cast<uint32_t*>(memory);
}

inline CUmemAllocationProp chunk_properties(CUmemAllocationHandleType handle_types = {}) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = handle_types;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  return properties;
}

inline CUmemGenericAllocationHandle new_chunk(CUmemAllocationHandleType handle_types = {}) {
  const CUmemAllocationProp properties = chunk_properties(handle_types);
  CUmemGenericAllocationHandle chunk = 0;
  MUST(cuMemCreate, &chunk, chunk_bytes, &properties, 0);
  return chunk;
}

inline void allow(CUdeviceptr memory, size_t bytes, CUmemAccess_flags flags) {
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, flags};
  MUST(cuMemSetAccess, memory, bytes, &access, 1);
}

// Maps and releases the chunks, at the start of a reservation with room for four.
inline CUdeviceptr map_chunks(const std::vector<CUmemGenericAllocationHandle>& chunks) {
  CUdeviceptr base = 0;
  MUST(cuMemAddressReserve, &base, 4 * chunk_bytes, 0, 0, 0);
  for (size_t i = 0; i < chunks.size(); ++i) {
    MUST(cuMemMap, base + i * chunk_bytes, chunk_bytes, 0, chunks[i], 0);
    MUST(cuMemRelease, chunks[i]);
  }
  allow(base, chunks.size() * chunk_bytes, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  return base;
}

// Sets a variable of the environment while it lives.
class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  Setting(const Setting&) = delete;
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

// Each test ends the primary context, which frees what the test made.
class Driver : public testing::Test {
 protected:
  void SetUp() override { context = use_primary(); }
  void TearDown() override {
    while (TRY(cuDevicePrimaryCtxRelease, 0) == CUDA_SUCCESS && is_active()) {
    }
  }

  static bool is_active() {
    unsigned flags = 0;
    int active = 0;
    MUST(cuDevicePrimaryCtxGetState, 0, &flags, &active);
    return active != 0;
  }

  CUcontext context = nullptr;
};

// For what is undefined on a real driver, or needs the stand-in's settings, counters or laziness.
class StandinOnly : public Driver {
 protected:
  void SetUp() override {
    Driver::SetUp();
    if (counters == nullptr) GTEST_SKIP() << "needs the stand-in driver";
  }

  StandinCounters* counters = static_cast<StandinCounters*>(driver_symbol("standin_counters"));
};

// The other end of the checks between processes: this program, started with --exporter.
int run_exporter();

}  // namespace checks
