// Which GPUs this process has, according to the kernel or the CUDA driver.
#pragma once

#include "topology/machine.hpp"

namespace ferry {

// Those that its cgroup lets it open. Reads the kernel module's files, and wakes no GPU.
std::vector<GpuCard> accessible_gpus();

struct DriverGpus {
  std::vector<std::string> visible;  // bus ids, by ordinal
  std::string current;               // of this thread's context, if it has one
};

// Nothing unless the driver has been loaded and initialised.
std::optional<DriverGpus> ask_running_driver();

// Throws UNSUPPORTED if there is no driver or no device.
void start_driver();
// Needs start_driver(). As cudaSetDevice does, it keeps the primary context for good.
void use_gpu_unless_one_is_current(int ordinal);

}  // namespace ferry
