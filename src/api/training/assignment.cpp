// Bucket assignment alone, without a reducer.
#include "training/assignment.hpp"

#include <ferry/reducer.h>

#include "api/training/tensors.hpp"

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_assign_buckets(const ferry_tensor* tensors, size_t n, const size_t* limits,
                                  size_t limit_count, const int* sparse, const size_t* indices,
                                  size_t* members, ferry_bucket_range* buckets,
                                  size_t* bucket_count) {
  return guarded(__func__, [&] {
    TensorList list(tensors, n, "tensors", cuda_driver_loaded(), TensorList::Data::optional);
    list.require_some();
    list.place_empty_ones();
    if (limit_count == 0) fail(FERRY_ERR_INVALID, "limit_count is 0, but limits must not be empty");
    const std::span all_limits(&required(limits, "limits"), limit_count);
    const std::span flags(sparse, sparse != nullptr ? n : 0);
    required(members, "members");
    required(buckets, "buckets");
    required(bucket_count, "bucket_count");

    const std::vector<training::Assigned> assignment =
        indices != nullptr
            ? training::assign_buckets(list.tensors(), training::positions(n), all_limits, flags)
            : training::assign_sorted_buckets(list.tensors(), all_limits, flags);
    size_t listed = 0;
    for (const training::Assigned& bucket : assignment) {
      *buckets++ = {listed, bucket.members.size(), bucket.limit, 0};
      for (const size_t i : bucket.members) members[listed++] = indices != nullptr ? indices[i] : i;
    }
    *bucket_count = assignment.size();
  });
}
