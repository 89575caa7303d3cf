// Start-up, devices and contexts.
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "standin.hpp"

StandinCounters standin_counters;

namespace standin {
namespace {

std::atomic<bool> started = false;
std::array<CUctx_st, device_count> contexts = {{{0}, {1}}};

// A plain array, because destructors of other libraries still push contexts at exit.
thread_local std::array<CUcontext, 64> stack;
thread_local size_t depth = 0;

void push(CUcontext context) {
  require(context != nullptr && depth < stack.size());
  require(context->references > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  stack[depth++] = context;
}

int attribute(CUdevice_attribute name, int device) {
  switch (name) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY: return 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return 0xf0 + device;
    default: return 0;
  }
}

// From these releases on, a real driver answers the name with a call that takes more arguments.
bool has_other_signature(const std::string& name, int version) {
  return (version >= 13000 && (name == "cuCtxSynchronize" || name == "cuCtxGetDevice")) ||
         (version >= 12050 && name == "cuStreamGetCtx");
}

}  // namespace

void fault(const char* reason) {
  fprintf(stderr, "stand-in CUDA driver: %s\n", reason);
  abort();
}

bool initialized() { return started; }

bool is_counted(const void* return_address) {
  const void* const wanted = standin_counters.only_caller;
  Dl_info caller{};
  return wanted == nullptr || (dladdr(return_address, &caller) != 0 && caller.dli_fbase == wanted);
}

CUcontext primary_context(int device) {
  require(device >= 0 && device < device_count, CUDA_ERROR_INVALID_DEVICE);
  return &contexts[static_cast<size_t>(device)];
}

CUcontext current_context() {
  require(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  return stack[depth - 1];
}

}  // namespace standin

using namespace standin;

CUresult cuInit(unsigned) {
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && *visible == '\0') return CUDA_ERROR_NO_DEVICE;
  started = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t,
                          CUdriverProcAddressQueryResult* status) {
  static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(self, (std::string(name) + "_v2").c_str());
  if (*function != nullptr && version < 3020) fault("asked for a call's 32-bit version");
  if (*function == nullptr && !has_other_signature(name, version)) *function = dlsym(self, name);
  if (status != nullptr) {
    *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  switch (error) {
    case CUDA_SUCCESS: *text = "no error"; break;
    case CUDA_ERROR_INVALID_VALUE: *text = "invalid argument"; break;
    case CUDA_ERROR_OUT_OF_MEMORY: *text = "out of memory"; break;
    case CUDA_ERROR_NOT_INITIALIZED: *text = "initialization error"; break;
    case CUDA_ERROR_INVALID_DEVICE: *text = "invalid device ordinal"; break;
    case CUDA_ERROR_INVALID_CONTEXT: *text = "invalid device context"; break;
    case CUDA_ERROR_INVALID_HANDLE: *text = "invalid resource handle"; break;
    case CUDA_ERROR_NOT_SUPPORTED: *text = "operation not supported"; break;
    default: *text = "refused by the stand-in driver";
  }
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) { return cuGetErrorString(error, name); }

CUresult cuDeviceGetCount(int* count) {
  return entry([&] { *count = device_count; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return entry([&] { *device = primary_context(ordinal)->device; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  return entry([&] { snprintf(name, static_cast<size_t>(length), "Ferry stand-in GPU"); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return entry([&] { memset(uuid, device + 1, sizeof *uuid); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice device) {
  return entry([&] { *value = attribute(name, primary_context(device)->device); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  return entry([&] { *bytes = device_bytes; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return entry([&] { ++(*context = primary_context(device))->references; });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return entry([&] {
    require(primary_context(device)->references > 0, CUDA_ERROR_INVALID_CONTEXT);
    --primary_context(device)->references;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return entry([&] {
    *flags = 0;
    *active = primary_context(device)->references > 0;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  count(standin_counters.context_switches);
  return entry([&] { push(context); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return entry([&] {
    CUcontext top = current_context();
    --depth;
    if (context != nullptr) *context = top;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  count(standin_counters.context_switches);
  return entry([&] {
    if (depth > 0) --depth;
    if (context != nullptr) push(context);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return entry([&] { *context = depth > 0 ? current_context() : nullptr; });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return entry([&] { *device = current_context()->device; });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return entry(
      [&] { *id = static_cast<unsigned>((context ? context : current_context())->device); });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return entry([&] {
    current_context();
    *least = 0;
    *greatest = -1;
  });
}

CUresult cuCtxSynchronize() {
  count(standin_counters.context_synchronizations);
  return entry([] { synchronize_context(current_context()); });
}
