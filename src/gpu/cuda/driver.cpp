#include "gpu/cuda/driver.hpp"

#include <optional>

#include "base/error.hpp"
#include "gpu/driver_library.hpp"
#include "gpu/locate.hpp"

namespace ferry::cuda {
namespace {

template <typename Function>
bool find(PFN_cuGetProcAddress_v12000 lookup, const char* name, int version,
          DriverFunction<Function>& call) {
  void* function = nullptr;
  const CUresult result =
      lookup(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  call = {reinterpret_cast<Function>(function), name};
  return result == CUDA_SUCCESS && function != nullptr;
}

std::optional<Driver> find_calls() {
  const auto lookup =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(driver_symbol("cuGetProcAddress_v2"));
  if (lookup == nullptr) return std::nullopt;
  Driver calls;
#define FERRY_FIND(member, name, version) \
  if (!find(lookup, #name, version, calls.member)) return std::nullopt;
  FERRY_CUDA_CALLS(FERRY_FIND)
#undef FERRY_FIND
  return calls;
}

const Driver* loaded_driver() {
  if (!cuda_driver_loaded()) return nullptr;
  static const std::optional<Driver> calls = find_calls();
  return calls ? &*calls : nullptr;
}

}  // namespace

const Driver& driver() {
  const Driver* calls = loaded_driver();
  if (calls == nullptr) {
    fail(
        FERRY_ERR_UNSUPPORTED, "GPU buffers and streams need a driver for CUDA 12.0 or later",
        cuda_driver_loaded() ? ", but this one is for CUDA " + version_text(driver_version()) : "");
  }
  return *calls;
}

bool driver_usable() { return loaded_driver() != nullptr; }

int driver_version() {
  const auto ask =
      reinterpret_cast<PFN_cuDriverGetVersion_v2020>(driver_symbol("cuDriverGetVersion"));
  int version = 0;
  if (ask != nullptr) ask(&version);
  return version;
}

std::string version_text(int version) { return join(version / 1000, ".", version % 1000 / 10); }

void fail_call(const char* name, CUresult result) {
  const char* text = nullptr;
  driver().error_string.unchecked(result, &text);
  fail(result == CUDA_ERROR_NO_BINARY_FOR_GPU ? FERRY_ERR_UNSUPPORTED : FERRY_ERR_SYSTEM, name,
       " failed: ", text != nullptr ? text : "unknown error", " (CUDA error ",
       static_cast<int>(result), ")");
}

}  // namespace ferry::cuda
