// Declares the little of cuda.h that it needs, so that a build without the Toolkit can still
// refuse a device pointer instead of crashing on it.
#include "gpu/locate.hpp"

#include <algorithm>
#include <cstdint>

#include "gpu/driver_library.hpp"

namespace ferry {
namespace {

enum Attribute : int { owning_context = 1, memory_type = 2, is_managed = 8, device_ordinal = 9 };
enum MemoryType : unsigned { unknown_memory = 0, pinned_memory = 1, device_memory = 2 };
using GetAttributes = int(unsigned count, Attribute* attributes, void** values, uint64_t pointer);

}  // namespace

Location locate(const void* pointer) {
  static auto* const get_attributes =
      reinterpret_cast<GetAttributes*>(driver_symbol("cuPointerGetAttributes"));
  if (pointer == nullptr || get_attributes == nullptr) return {};

  MemoryType type = unknown_memory;
  unsigned managed = 0;
  int device = 0;
  void* context = nullptr;
  Attribute attributes[] = {memory_type, is_managed, device_ordinal, owning_context};
  void* values[] = {&type, &managed, &device, &context};
  // If this fails, the driver is a stub, has no device or was never started. The pointer is then in
  // host memory.
  if (get_attributes(4, attributes, values, reinterpret_cast<uintptr_t>(pointer)) != 0) return {};
  // Managed, pool and mapped memory can be used from any context.
  if (type == device_memory && managed == 0 && context != nullptr) {
    require_primary_context(context, device);
  }
  if (type == device_memory || managed != 0) return {.device = std::max(device, 0)};
  if (type != pinned_memory) return {};
  return {.pinned = true, .pinned_for = static_cast<int16_t>(std::max(device, 0))};
}

}  // namespace ferry
