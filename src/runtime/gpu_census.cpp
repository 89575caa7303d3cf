// Declares the little of cuda.h that it needs, so that placement works without the Toolkit.
// Each of these calls has only ever had one version under its plain name.
#include "runtime/gpu_census.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "gpu/driver_library.hpp"
#include "gpu/locate.hpp"

namespace ferry {
namespace {

enum Result : int { success = 0, not_found = 500 };
enum Attribute : int { pci_bus = 33, pci_device = 34, pci_domain = 50 };

int device_at(int ordinal) {
  int device = 0;
  require_driver("cuDeviceGet", &device, ordinal);
  return device;
}

std::string bus_id_of(int device) {
  const auto attribute = [&](Attribute name) {
    int value = 0;
    require_driver("cuDeviceGetAttribute", &value, name, device);
    return static_cast<unsigned>(value);
  };
  return bus_id(attribute(pci_domain), attribute(pci_bus), attribute(pci_device), 0);
}

std::optional<int> current_device() {
  int device = 0;
  return call_driver("cuCtxGetDevice", &device) == success ? std::optional(device) : std::nullopt;
}

// From a file of "Key: value" lines.
std::string value_in(const std::filesystem::path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return normalise(line.substr(key.size()));
  }
  return "";
}

}  // namespace

std::vector<GpuCard> accessible_gpus() {
  std::vector<GpuCard> cards;
  std::error_code no_module;
  for (const auto& gpu :
       std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", no_module)) {
    const std::filesystem::path facts = gpu.path() / "information";
    const std::string device_file = "/dev/nvidia" + value_in(facts, "Device Minor:");
    if (access(device_file.c_str(), R_OK | W_OK) != 0) continue;
    cards.push_back({normalise(gpu.path().filename().string()), value_in(facts, "GPU UUID:"), {}});
  }
  return cards;
}

std::optional<DriverGpus> ask_running_driver() {
  int count = 0;
  if (!cuda_driver_loaded() || call_driver("cuDeviceGetCount", &count) != success)
    return std::nullopt;
  DriverGpus gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    gpus.visible.push_back(bus_id_of(device_at(ordinal)));
  }
  if (const std::optional<int> device = current_device()) gpus.current = bus_id_of(*device);
  return gpus;
}

void start_driver() {
  if (!cuda_driver_loaded() && dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
    fail(FERRY_ERR_UNSUPPORTED, "there is no CUDA driver: ", dlerror());
  }
  if (const int result = cuda_driver_loaded() ? call_driver("cuInit", 0U) : not_found) {
    fail(FERRY_ERR_UNSUPPORTED, "this process can see no GPU: cuInit gave CUDA error ", result);
  }
}

void use_gpu_unless_one_is_current(int ordinal) {
  if (current_device()) return;
  void* context = nullptr;
  require_driver("cuDevicePrimaryCtxRetain", &context, device_at(ordinal));
  require_driver("cuCtxSetCurrent", context);
}

}  // namespace ferry
