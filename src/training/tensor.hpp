// Contiguous elements whose description has been checked.
#pragma once

#include <span>

#include "base/types.hpp"
#include "memory/locate.hpp"

namespace ferry::training {

struct Tensor {
  std::byte* data = nullptr;  // null if it is empty
  size_t count = 0;
  ferry_dtype dtype = FERRY_BYTE;
  Location location;

  size_t bytes() const { return count * element_bytes(dtype); }
  Tensor part(size_t first, size_t length) const {
    return {length > 0 ? data + first * element_bytes(dtype) : nullptr, length, dtype, location};
  }
};

// Without `cuda`, everything counts as host memory.
inline Tensor locate_tensor(const void* data, size_t count, ferry_dtype dtype, bool cuda) {
  if (count == 0) return {nullptr, 0, dtype, {}};
  return {static_cast<std::byte*>(const_cast<void*>(data)), count, dtype,
          cuda ? locate(data) : Location{}};
}

using Tensors = std::span<const Tensor>;

inline size_t total_count(Tensors tensors) {
  size_t count = 0;
  for (const Tensor& tensor : tensors) count += tensor.count;
  return count;
}

// Hands out a tensor's parts, one after another.
class Slicer {
 public:
  explicit Slicer(const Tensor& whole) : whole_(whole) {}

  Tensor next(size_t count) {
    taken_ += count;
    return whole_.part(taken_ - count, count);
  }

 private:
  Tensor whole_;
  size_t taken_ = 0;
};

}  // namespace ferry::training
