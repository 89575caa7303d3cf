// The driver as a whole: start-up, settings, its version, finding calls and naming errors.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "standin.hpp"

StandinCounters standin_counters;

namespace standin {
namespace {

std::atomic<bool> started = false;

// At these releases a real driver answers the name with a call that the stand-in lacks.
bool is_other_call(const std::string& name, int version) {
  return (version >= 13000 && (name == "cuCtxSynchronize" || name == "cuCtxGetDevice")) ||
         (version >= 12050 && name == "cuStreamGetCtx") ||
         (version < 12050 && name == "cuCtxCreate") ||
         (version < 11070 && name.starts_with("cuStreamW") && name != "cuStreamWaitEvent") ||
         (version < 10010 && name == "cuStreamBeginCapture");
}

void* find_call(const std::string& name, int version) {
  static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (is_other_call(name, version)) return nullptr;
  for (const char* suffix : {"_v4", "_v2"}) {
    void* const newer = dlsym(self, (name + suffix).c_str());
    if (newer == nullptr) continue;
    if (version < 3020) fault("asked for a call's 32-bit version");
    return newer;
  }
  return dlsym(self, name.c_str());
}

const char* text_of(CUresult error) {
  switch (error) {
    case CUDA_SUCCESS: return "no error";
    case CUDA_ERROR_INVALID_VALUE: return "invalid argument";
    case CUDA_ERROR_OUT_OF_MEMORY: return "out of memory";
    case CUDA_ERROR_NOT_INITIALIZED: return "initialization error";
    case CUDA_ERROR_INVALID_DEVICE: return "invalid device ordinal";
    case CUDA_ERROR_INVALID_CONTEXT: return "invalid device context";
    case CUDA_ERROR_INVALID_HANDLE: return "invalid resource handle";
    case CUDA_ERROR_NOT_SUPPORTED: return "operation not supported";
    case CUDA_ERROR_CONTEXT_IS_DESTROYED: return "context is destroyed";
    case CUDA_ERROR_ALREADY_MAPPED: return "resource already mapped";
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED: return "no peer access between these devices";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return "the PTX is too new for this driver";
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED: return "not permitted while a stream is capturing";
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED: return "an earlier error spoiled the capture";
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT: return "the legacy stream would depend on a capture";
    default: return "refused by the stand-in driver";
  }
}

}  // namespace

void fault(const char* reason) {
  fprintf(stderr, "stand-in CUDA driver: %s\n", reason);
  abort();
}

bool initialized() { return started; }

int driver_version() {
  const char* const version = getenv("STANDIN_DRIVER_VERSION");
  return version != nullptr && *version != '\0' ? atoi(version) : CUDA_VERSION;
}

bool switched_on(const char* variable) {
  const char* const value = getenv(variable);
  return value != nullptr && *value == '1';
}

void pause_if_asked(const char* variable) {
  if (const char* const path = getenv(variable)) std::ifstream(path).get();
}

}  // namespace standin

using namespace standin;

CUresult cuInit(unsigned) {
  pause_if_asked("STANDIN_PAUSE_INIT");
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && *visible == '\0') return CUDA_ERROR_NO_DEVICE;
  started = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = driver_version();
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t,
                          CUdriverProcAddressQueryResult* status) {
  *function = nullptr;
  if (version > driver_version()) return CUDA_ERROR_INVALID_VALUE;
  *function = find_call(name, version);
  if (status != nullptr) {
    *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = text_of(error);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) { return cuGetErrorString(error, name); }
