// The interface of the kernel that reduces, converts and fills.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/types.hpp"
#include "gpu/cuda/device_code.hpp"

namespace ferry::cuda {

inline constexpr const char* kernel_name = "ferry_elementwise";

struct Operand {
  std::byte* data = nullptr;  // null for a source that is absent
  Form form = Form::input;
  uint8_t width = 1;  // partials of a narrow type take this many times the bytes
};

struct KernelArguments {
  Reduction reduction;
  Operand target, left, right;
  uint64_t bytes = 0;               // of an operand of width 1
  unsigned share = sizeof(Packet);  // of those, for each thread
  unsigned skew = 0;                // bytes by which the first thread's share is shorter
  Packet fill{};                    // what is written if there is no source
};

}  // namespace ferry::cuda
