// Which tensors share a bucket: PyTorch's rule.
#pragma once

#include <vector>

#include "gpu/tensor.hpp"

namespace ferry::training {

struct Assigned {
  std::vector<size_t> members;
  size_t limit = 0;
};

// Takes the tensors in `order`, which names each once. Each type on each device has its own open
// bucket and its own place in `limits`. The buckets come in closing order.
std::vector<Assigned> assign_buckets(Tensors tensors, std::span<const size_t> order,
                                     std::span<const size_t> limits,
                                     std::span<const int> sparse = {});

// The same in the list's own order, sorted by each bucket's first member.
std::vector<Assigned> assign_sorted_buckets(Tensors tensors, std::span<const size_t> limits,
                                            std::span<const int> sparse = {});

// 0 to n - 1.
std::vector<size_t> positions(size_t n);

}  // namespace ferry::training
