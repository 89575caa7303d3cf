// Detects cheaply that the driver has been loaded. The dynamic loader appends each library to one
// list, so nothing is new while the last entry of the previous search has no successor.
#include "gpu/driver_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>

#include "base/error.hpp"
#include "gpu/locate.hpp"

namespace ferry {
namespace {

std::atomic<void*> driver{nullptr};
std::atomic<const link_map*> last_library{nullptr};

// The handle is never closed, since any thread may be reading that library's entry.
void* hold_if_loaded(const char* name) {
  void* handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) dlerror();  // or the application would take the error for its own
  return handle;
}

const link_map* hold_last_library() {
  std::array<char, PATH_MAX> name{};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* text) {
        snprintf(static_cast<char*>(text), PATH_MAX, "%s", library->dlpi_name);
        return 0;
      },
      name.data());
  void* handle = hold_if_loaded(name.data());
  link_map* entry = nullptr;
  return handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, &entry) == 0 ? entry : nullptr;
}

[[gnu::cold, gnu::noinline]] bool search_for_driver() {
  // The order matters: a driver that is loaded between these two steps comes after the saved entry.
  const link_map* last = hold_last_library();
  if (void* handle = hold_if_loaded("libcuda.so.1")) {
    driver.store(handle, std::memory_order_release);
    return true;
  }
  last_library.store(last, std::memory_order_release);
  return false;
}

}  // namespace

bool cuda_driver_loaded() {
  if (driver.load(std::memory_order_acquire) != nullptr) return true;
  const link_map* last = last_library.load(std::memory_order_acquire);
  if (last != nullptr && __atomic_load_n(&last->l_next, __ATOMIC_RELAXED) == nullptr) return false;
  return search_for_driver();
}

void* driver_symbol(const char* name) {
  return dlsym(driver.load(std::memory_order_acquire), name);
}

void require_success(const char* name, int result) {
  if (result != 0) fail(FERRY_ERR_SYSTEM, name, " failed with CUDA error ", result);
}

}  // namespace ferry
