// The CUDA driver that the application has loaded.
#pragma once

namespace ferry {

// Needs cuda_driver_loaded(). Null if the driver does not export that name.
void* driver_symbol(const char* name);

// For code that must build without the Toolkit. Gives a CUresult. The name and the arguments' types
// must be exactly those that the driver exports.
template <typename... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  constexpr int not_found = 500;
  auto* function = reinterpret_cast<int (*)(Arguments...)>(driver_symbol(name));
  return function != nullptr ? function(arguments...) : not_found;
}

// These throw SYSTEM.
void require_success(const char* name, int result);
template <typename... Arguments>
void require_driver(const char* name, Arguments... arguments) {
  require_success(name, call_driver(name, arguments...));
}

}  // namespace ferry
