// Contiguous elements whose description has been checked.
#pragma once

#include <span>

#include "base/types.hpp"
#include "gpu/locate.hpp"

namespace ferry {

struct Tensor {
  std::byte* data = nullptr;  // null if it is empty
  size_t count = 0;
  ferry_dtype dtype = FERRY_BYTE;
  Location location;

  // Without `cuda`, everything counts as host memory.
  void locate(const void* start, size_t length, ferry_dtype type, bool cuda) {
    data = length > 0 ? static_cast<std::byte*>(const_cast<void*>(start)) : nullptr;
    count = length;
    dtype = type;
    location = {};
    if (cuda) location = ferry::locate(data);
  }

  size_t bytes() const { return count * element_bytes(dtype); }
  Tensor part(size_t first, size_t length) const {
    return {length > 0 ? data + first * element_bytes(dtype) : nullptr, length, dtype, location};
  }
};

inline Tensor locate_tensor(const void* data, size_t count, ferry_dtype dtype, bool cuda) {
  Tensor tensor;
  tensor.locate(data, count, dtype, cuda);
  return tensor;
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

}  // namespace ferry
