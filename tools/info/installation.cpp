// Versions and settings, which can be shown even if Ferry cannot start.
#include <dlfcn.h>

#include "../releases.hpp"
#include "base/settings.hpp"
#include "report.hpp"

namespace info {
namespace {

// So that the ranks are placed on the GPUs that CUDA really offers. False if it has none.
bool start_cuda() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) return false;
  auto* init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  return init != nullptr && init(0) == 0;
}

Version version_of(ferry_library library) {
  const ferry_library_info info = tools::library_info(library);
  const std::string name = ferry_library_name(library);
  const auto text = [&](const ferry_release& release) {
    const std::string number = tools::release_text(release);
    return info.product == name ? number : info.product + (' ' + number);
  };
  Version version{name, text(info.compiled), text(info.runtime), info.available != 0, {}};
  if (!version.compiled.empty() && !version.runtime.empty())
    version.compatible = info.compatible != 0;
  return version;
}

}  // namespace

void add_installation(Report& report) {
  const bool has_device = start_cuda();
  for (int index = 0; ferry_library_name(static_cast<ferry_library>(index)) != nullptr; ++index) {
    report.versions.push_back(version_of(static_cast<ferry_library>(index)));
  }
  std::string& driver = report.versions[FERRY_LIBRARY_CUDA].runtime;
  if (!has_device && !driver.empty()) driver += ", no device";
  for (const ferry::Setting& setting : ferry::setting_table()) {
    report.settings.push_back(
        {setting.name, ferry::setting_text(setting), setting.fallback, setting.meaning});
  }
}

}  // namespace info
