// The collectives of ferry/lists.h, on checked arguments. Each posts its work.
#pragma once

#include "training/ranks.hpp"

namespace ferry::training {

// ---- coalesced.cpp. The reduction's type is each tensor's own.
Request& all_reduce_coalesced(const Ranks& ranks, Tensors tensors, Reduction reduction);
Request& broadcast_coalesced(const Ranks& ranks, Tensors tensors, int root);
Request& all_gather_coalesced(const Ranks& ranks, Tensors in, Tensors out);

// ---- lists.cpp. A list that only the root has is empty elsewhere.
Request& scatter_list(const Ranks& ranks, Tensors in, const Tensor& out, int root);
Request& gather_list(const Ranks& ranks, const Tensor& in, Tensors out, int root);
Request& all_gather_list(const Ranks& ranks, const Tensor& in, Tensors out);
Request& reduce_scatter_list(const Ranks& ranks, Tensors in, const Tensor& out,
                             Reduction reduction);
Request& all_to_all_list(const Ranks& ranks, Tensors in, Tensors out, bool in_place);

// ---- multigpu.cpp
struct RootTensor {
  int rank;
  size_t index;
};

Request& broadcast_multigpu(const Ranks& ranks, Tensors tensors, RootTensor root);
Request& all_reduce_multigpu(const Ranks& ranks, Tensors tensors, Reduction reduction);
Request& reduce_multigpu(const Ranks& ranks, Tensors tensors, Reduction reduction, RootTensor root);
Request& all_gather_multigpu(const Ranks& ranks, Tensors in, Tensors out);
Request& reduce_scatter_multigpu(const Ranks& ranks, Tensors in, Tensors out, Reduction reduction);

}  // namespace ferry::training
