#include "preload/gpu_probe.hpp"

#include <dlfcn.h>
#include <ferry/interop.h>

#include <utility>

namespace ferry::preload {
namespace {

void* find_pointer_query() {
  if (ferry_cuda_is_loaded() == 0) return nullptr;
  static void* const found =
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuPointerGetAttribute");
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
