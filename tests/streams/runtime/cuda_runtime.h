// The little of CUDA's runtime that examples/graph_solver.cu uses, over the stand-in driver, which
// NVIDIA's runtime refuses. With it the example compiles as plain C++, and its kernel runs on the
// host.
#pragma once

#include <tuple>
#include <type_traits>

#include "../../standin/foreign_kernels.hpp"

// NOLINTBEGIN: the names are CUDA's
#define __global__

using cudaError_t = CUresult;
using cudaStream_t = CUstream;
using cudaGraph_t = CUgraph;
using cudaGraphExec_t = CUgraphExec;

inline constexpr CUresult cudaSuccess = CUDA_SUCCESS;
inline constexpr unsigned cudaStreamNonBlocking = CU_STREAM_NON_BLOCKING;
inline constexpr auto cudaStreamCaptureModeGlobal = CU_STREAM_CAPTURE_MODE_GLOBAL;
inline constexpr int cudaMemcpyDefault = 4;

inline constexpr auto cudaStreamCreateWithFlags = cuStreamCreate;
inline constexpr auto cudaStreamDestroy = cuStreamDestroy;
inline constexpr auto cudaStreamSynchronize = cuStreamSynchronize;
inline constexpr auto cudaStreamBeginCapture = cuStreamBeginCapture;
inline constexpr auto cudaStreamEndCapture = cuStreamEndCapture;
inline constexpr auto cudaGraphInstantiate = cuGraphInstantiateWithFlags;
inline constexpr auto cudaGraphLaunch = cuGraphLaunch;
inline constexpr auto cudaGraphDestroy = cuGraphDestroy;
inline constexpr auto cudaGraphExecDestroy = cuGraphExecDestroy;

struct dim3 {
  explicit dim3(unsigned count = 1) : x(count) {}
  unsigned x;
};

struct cudaLaunchConfig_t {
  dim3 gridDim = dim3(), blockDim = dim3();
  cudaStream_t stream;
};

inline thread_local dim3 blockIdx, threadIdx;

// A kernel's threads run one after another.
inline void atomicAdd(double* sum, double term) { *sum += term; }

inline const char* cudaGetErrorString(cudaError_t error) {
  const char* text = "an unknown error";
  cuGetErrorName(error, &text);
  return text;
}

template <typename T>
cudaError_t cudaMalloc(T** memory, size_t bytes) {
  return cuMemAlloc(reinterpret_cast<CUdeviceptr*>(memory), bytes);
}

inline cudaError_t cudaFree(void* memory) {
  return memory == nullptr ? cuInit(0) : cuMemFree(standin::address_of(memory));
}

inline cudaError_t cudaMemsetAsync(void* to, unsigned char value, size_t bytes,
                                   cudaStream_t stream) {
  return cuMemsetD8Async(standin::address_of(to), value, bytes, stream);
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, int,
                                   cudaStream_t stream) {
  return cuMemcpyAsync(standin::address_of(to), standin::address_of(from), bytes, stream);
}

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  const auto reach = [context]<typename T>(T argument) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(standin::reach_in_foreign_kernel(context, argument, 1));
    } else {
      return argument;
    }
  };
  return standin::launch_foreign_kernel(config->stream, [=, launch = *config] {
    const std::tuple reached{reach(arguments)...};
    for (blockIdx.x = 0; blockIdx.x < launch.gridDim.x; ++blockIdx.x) {
      for (threadIdx.x = 0; threadIdx.x < launch.blockDim.x; ++threadIdx.x)
        std::apply(kernel, reached);
    }
  });
}
// NOLINTEND
