// The CUDA driver that the application has loaded.
#pragma once

namespace ferry {

// Needs cuda_driver_loaded(). Null if the driver does not export that name.
void* driver_symbol(const char* name);

}  // namespace ferry
