#include "foreign_kernels.hpp"
#include "allocations.hpp"
#include "streams.hpp"

namespace standin {

CUresult launch_foreign_kernel(CUstream stream, std::function<void()> kernel) {
  return entry([&] { submit(stream, {.run = std::move(kernel), .may_block = true}); });
}

std::byte* reach_in_foreign_kernel(CUcontext context, const void* data, size_t bytes) {
  return reach_from(context, static_cast<const std::byte*>(data), bytes);
}

}  // namespace standin
