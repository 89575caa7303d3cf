#include "training/assignment.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ferry::training {
namespace {

struct OpenBucket {
  ferry_dtype dtype;
  int device;
  std::vector<size_t> members{};
  size_t bytes = 0;
  size_t closed = 0;  // before this one
};

OpenBucket& open_bucket_for(std::vector<OpenBucket>& open, const Tensor& tensor) {
  for (OpenBucket& bucket : open) {
    if (bucket.dtype == tensor.dtype && bucket.device == tensor.location.device) return bucket;
  }
  return open.emplace_back(OpenBucket{tensor.dtype, tensor.location.device});
}

}  // namespace

std::vector<Assigned> assign_buckets(Tensors tensors, std::span<const size_t> order,
                                     std::span<const size_t> limits, std::span<const int> sparse) {
  std::vector<Assigned> buckets;
  std::vector<OpenBucket> open;
  const auto limit_of = [&](const OpenBucket& bucket) {
    return limits[std::min(bucket.closed, limits.size() - 1)];
  };
  const auto close = [&](OpenBucket& bucket) {
    buckets.push_back({std::exchange(bucket.members, {}), limit_of(bucket)});
    bucket.bytes = 0;
    ++bucket.closed;
  };
  for (const size_t index : order) {
    if (!sparse.empty() && sparse[index] != 0) {
      buckets.push_back({{index}, 0});
      continue;
    }
    OpenBucket& bucket = open_bucket_for(open, tensors[index]);
    bucket.members.push_back(index);
    bucket.bytes += tensors[index].bytes();
    if (bucket.bytes >= limit_of(bucket)) close(bucket);
  }
  for (OpenBucket& bucket : open) {
    if (!bucket.members.empty()) close(bucket);
  }
  return buckets;
}

std::vector<Assigned> assign_sorted_buckets(Tensors tensors, std::span<const size_t> limits,
                                            std::span<const int> sparse) {
  std::vector<Assigned> buckets =
      assign_buckets(tensors, positions(tensors.size()), limits, sparse);
  std::sort(buckets.begin(), buckets.end(),
            [](const Assigned& a, const Assigned& b) { return a.members[0] < b.members[0]; });
  return buckets;
}

std::vector<size_t> positions(size_t n) {
  std::vector<size_t> all(n);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace ferry::training
