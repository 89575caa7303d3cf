// What the programs that time or probe a real card share.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

namespace card {

inline void check(CUresult result, int line = __builtin_LINE()) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  throw std::runtime_error("CUDA gave " + std::string(name) + " at line " + std::to_string(line));
}

inline CUdeviceptr address(const volatile void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// Makes it current, and gives its name.
inline std::string use_first_gpu() {
  CUcontext context = nullptr;
  std::array<char, 256> name{};
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuDeviceGetName(name.data(), static_cast<int>(name.size()), 0));
  return name.data();
}

inline bool is_stand_in(const std::string& gpu) { return gpu.find("stand-in") != gpu.npos; }

inline CUstream make_stream() {
  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

template <typename Work>
double microseconds_each(int repeats, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) work();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return time.count() / repeats;
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// A program's body, whose exception becomes its message and exit status.
template <typename Body>
int run_program(const char* name, const Body& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", name, error.what());
    return 1;
  }
}

}  // namespace card
