// The calls that Ferry makes to the CUDA driver, found at run time.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace ferry::cuda {

[[noreturn]] void fail_call(const char* name, CUresult result);

template <typename Function>
struct DriverFunction;

template <typename... Parameters>
struct DriverFunction<CUresult (*)(Parameters...)> {
  // Throws if the call fails.
  void operator()(Parameters... arguments) const {
    if (const CUresult result = unchecked(arguments...)) fail_call(name, result);
  }

  // For queries: false if the work is still running.
  bool finished(Parameters... arguments) const {
    const CUresult result = unchecked(arguments...);
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) fail_call(name, result);
    return result == CUDA_SUCCESS;
  }

  CUresult (*unchecked)(Parameters...) = nullptr;
  const char* name = nullptr;
};

// Member, driver's name, and the release that gave the call the signature that Ferry uses.
#define FERRY_CUDA_CALLS(X)                                          \
  X(error_string, cuGetErrorString, 6000)                            \
  X(get_device, cuDeviceGet, 2000)                                   \
  X(retain_primary, cuDevicePrimaryCtxRetain, 7000)                  \
  X(release_primary, cuDevicePrimaryCtxRelease, 11000)               \
  X(primary_state, cuDevicePrimaryCtxGetState, 7000)                 \
  X(context_id, cuCtxGetId, 12000)                                   \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010) \
  X(pointer_attributes, cuPointerGetAttributes, 7000)                \
  X(export_memory, cuIpcGetMemHandle, 4010)                          \
  X(open_memory, cuIpcOpenMemHandle, 11000)                          \
  X(close_memory, cuIpcCloseMemHandle, 4010)                         \
  X(push_context, cuCtxPushCurrent, 4000)                            \
  X(pop_context, cuCtxPopCurrent, 4000)                              \
  X(current_context, cuCtxGetCurrent, 4000)                          \
  X(current_device, cuCtxGetDevice, 2000)                            \
  X(priority_range, cuCtxGetStreamPriorityRange, 5050)               \
  X(create_stream, cuStreamCreateWithPriority, 5050)                 \
  X(destroy_stream, cuStreamDestroy, 4000)                           \
  X(stream_context, cuStreamGetCtx, 9020)                            \
  X(stream_capturing, cuStreamIsCapturing, 10000)                    \
  X(capture_info, cuStreamGetCaptureInfo, 11030)                     \
  X(memory_operations, cuStreamBatchMemOp, 11070)                    \
  X(wait_for_event, cuStreamWaitEvent, 3020)                         \
  X(create_user_object, cuUserObjectCreate, 11030)                   \
  X(retain_user_object, cuGraphRetainUserObject, 11030)              \
  X(register_host, cuMemHostRegister, 6050)                          \
  X(host_on_device, cuMemHostGetDevicePointer, 3020)                 \
  X(device_uuid, cuDeviceGetUuid, 11040)                             \
  X(query_stream, cuStreamQuery, 2000)                               \
  X(synchronize_stream, cuStreamSynchronize, 2000)                   \
  X(create_event, cuEventCreate, 2000)                               \
  X(destroy_event, cuEventDestroy, 4000)                             \
  X(record_event, cuEventRecord, 2000)                               \
  X(query_event, cuEventQuery, 2000)                                 \
  X(synchronize_event, cuEventSynchronize, 2000)                     \
  X(allocate, cuMemAlloc, 3020)                                      \
  X(free, cuMemFree, 3020)                                           \
  X(free_on_stream, cuMemFreeAsync, 11020)                           \
  X(allocate_pinned, cuMemHostAlloc, 2020)                           \
  X(free_pinned, cuMemFreeHost, 2000)                                \
  X(copy, cuMemcpyAsync, 4000)                                       \
  X(load_module, cuModuleLoadData, 2000)                             \
  X(unload_module, cuModuleUnload, 2000)                             \
  X(get_function, cuModuleGetFunction, 2000)                         \
  X(launch, cuLaunchKernel, 4000)

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): member is a name being declared
#define FERRY_DECLARE(member, name, version) DriverFunction<PFN_##name##_v##version> member;
  FERRY_CUDA_CALLS(FERRY_DECLARE)
#undef FERRY_DECLARE
};

// Throws unless the application has loaded a driver for CUDA 12 or later.
const Driver& driver();

// Whether driver() would succeed.
bool driver_usable();

// As CUDA_VERSION counts. Needs cuda_driver_loaded().
int driver_version();
// "13.0"
std::string version_text(int version);

inline CUdeviceptr address(const std::byte* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

}  // namespace ferry::cuda
