#include "preload/gpu_probe.hpp"

#include <dlfcn.h>
#include <link.h>

#include <utility>

namespace ferry::preload {
namespace {

unsigned long long libraries_loaded_so_far() {
  unsigned long long loaded = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* first, size_t, void* result) {
        *static_cast<unsigned long long*>(result) = first->dlpi_adds;
        return 1;
      },
      &loaded);
  return loaded;
}

// A failed search is slow, since it goes to the file system. It is repeated only once another
// library has been loaded.
void* find_pointer_query() {
  thread_local void* found = nullptr;
  thread_local unsigned long long searched_at = 0;
  if (found != nullptr) return found;
  const unsigned long long now = libraries_loaded_so_far();
  if (std::exchange(searched_at, now) == now) return nullptr;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver != nullptr) found = dlsym(driver, "cuPointerGetAttribute");
  if (found == nullptr) dlerror();  // or the program would take the error for its own
  return found;
}

}  // namespace

GpuProbe::GpuProbe() : get_attribute_(reinterpret_cast<GetAttribute*>(find_pointer_query())) {}

bool GpuProbe::is_on_gpu(const void* address) {
  constexpr int memory_type = 2;
  constexpr unsigned host_memory = 1;
  constexpr uintptr_t smallest_page = 4096;
  if (get_attribute_ == nullptr) return false;
  const auto number = reinterpret_cast<uintptr_t>(address);
  if (std::exchange(last_page_, number / smallest_page) == number / smallest_page) {
    return last_answer_;
  }
  // The driver fails for memory that it has never seen.
  unsigned type = 0;
  return last_answer_ = get_attribute_(&type, memory_type, number) == 0 && type > host_memory;
}

}  // namespace ferry::preload
