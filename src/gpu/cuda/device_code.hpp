// What Ferry's kernels share, on the GPU and on a host that runs them for a test.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define FERRY_DEVICE __device__ __forceinline__
#define FERRY_HOST_DEVICE __host__ __device__
#define FERRY_UNROLL _Pragma("unroll")
#define FERRY_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#define FERRY_DEVICE inline
#define FERRY_HOST_DEVICE
#define FERRY_UNROLL
#define FERRY_DO_NOT_UNROLL
#endif

// The GPU faults on a misaligned access; a host that runs this code defines the same check.
#ifndef FERRY_CHECK_ALIGNMENT
#define FERRY_CHECK_ALIGNMENT(pointer, alignment)
#endif

namespace ferry::cuda {

inline constexpr unsigned block_threads = 256;

// The most that a thread moves in one access.
struct alignas(16) Packet {
  uint32_t words[4];
};

template <typename Word>
FERRY_DEVICE Word& word_at(std::byte* data) {
  FERRY_CHECK_ALIGNMENT(data, sizeof(Word));
  return *reinterpret_cast<Word*>(data);
}

}  // namespace ferry::cuda
