// Lets another test library, which has no machine code for the stand-in to run, play a kernel.
#pragma once

#include <cstddef>
#include <functional>

#include "standin.hpp"

#pragma GCC visibility push(default)
namespace standin {

// It runs on a thread of its own, and holds up its stream until it returns.
CUresult launch_foreign_kernel(CUstream stream, std::function<void()> kernel);
// For such a kernel: where this process finds bytes that a kernel in that context may touch.
std::byte* reach_in_foreign_kernel(CUcontext context, const void* data, size_t bytes);

}  // namespace standin
#pragma GCC visibility pop
