#include "gpu/sharing.hpp"

#include <bit>

#include "gpu/cuda/gpu_state.hpp"

namespace ferry {

using cuda::driver;

// Pool and mapped memory have no context. A module's variables have one, but no handle.
bool is_plain_allocation(const std::byte* pointer) {
  CUcontext context = nullptr;
  unsigned managed = 0;
  unsigned has_handle = 0;
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                      CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
  void* values[] = {&context, &managed, &has_handle};
  driver().pointer_attributes(3, attributes, values, cuda::address(pointer));
  return context != nullptr && managed == 0 && has_handle != 0;
}

std::span<std::byte> sample_of(Gpu& gpu) {
  // The driver puts smaller allocations together, and a handle would expose them all.
  constexpr size_t bytes = 2 * MiB;
  std::optional<DeviceBuffer>& sample = gpu.state().sample;
  if (!sample) sample.emplace(gpu, bytes);
  return {sample->data(), bytes};
}

std::optional<IpcHandle> export_sample(Gpu& gpu) {
  const CUdeviceptr sample = cuda::address(sample_of(gpu).data());
  const ContextScope scope(gpu);
  CUipcMemHandle handle{};
  if (driver().export_memory.unchecked(&handle, sample) != CUDA_SUCCESS) return std::nullopt;
  return std::bit_cast<IpcHandle>(handle);
}

bool can_open(Gpu& gpu, const IpcHandle& handle) {
  const ContextScope scope(gpu);
  CUdeviceptr opened = 0;
  if (driver().open_memory.unchecked(&opened, std::bit_cast<CUipcMemHandle>(handle),
                                     CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != CUDA_SUCCESS) {
    return false;
  }
  driver().close_memory(opened);
  return true;
}

}  // namespace ferry
