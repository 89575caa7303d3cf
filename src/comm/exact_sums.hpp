// Exact sums over a communicator: each rank adds up its own terms without rounding, an all_reduce
// of integers adds those sums, and every rank rounds the same total.
#pragma once

#include "comm/communicator.hpp"
#include "gpu/tensor.hpp"

namespace ferry {

struct ExactCall {
  Tensor terms;                   // a run for each result
  std::optional<Tensor> factors;  // of a dot product
  Tensor results;
};

// Has read the terms by the time it returns.
Request& post_exact_sums(Communicator& communicator, const ExactCall& call);

}  // namespace ferry
