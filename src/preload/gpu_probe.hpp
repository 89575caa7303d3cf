// Tells which addresses the CPU must not touch. Lasts for one call, as memory may be freed.
// It asks the driver itself: ferry_params_device would take a lock and allocate for each piece.
#pragma once

#include <cstdint>

namespace ferry::preload {

class GpuProbe {
 public:
  GpuProbe();

  bool is_on_gpu(const void* address);

 private:
  using GetAttribute = int(void* value, int attribute, uint64_t address);

  GetAttribute* get_attribute_;  // null until the program has loaded the CUDA driver
  uintptr_t last_page_ = UINTPTR_MAX;
  bool last_answer_ = false;
};

}  // namespace ferry::preload
