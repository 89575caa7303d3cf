// Finds out which device memory another process or a NIC can reach.
#pragma once

#include <array>
#include <optional>

#include "gpu/gpu.hpp"

namespace ferry {

// Whether device memory comes from cuMemAlloc, as opposed to managed, pool and mapped memory.
bool is_plain_allocation(const std::byte* pointer);

// Returns an unused plain allocation, for testing whether a peer or NIC can reach device memory.
std::span<std::byte> sample_of(Gpu& gpu);

using IpcHandle = std::array<std::byte, 64>;

std::optional<IpcHandle> export_sample(Gpu& gpu);
// Whether this process can open another process's handle.
bool can_open(Gpu& gpu, const IpcHandle& handle);

}  // namespace ferry
