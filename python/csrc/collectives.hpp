// Each of PyTorch's collectives on one set of tensors, as one of Ferry's.
#pragma once

#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ferry/lists.h>
#include <torch/csrc/distributed/c10d/Utils.hpp>

#include <numeric>

#include "call.hpp"

namespace ferry_torch::collectives {

using c10d::ReduceOp;

// `whole` has a block like `part` for each rank.
inline void check_whole(const Call& call, const Tensor& whole, const Tensor& part) {
  const int64_t ranks = ferry_size(call.comm());
  call.check_same_type(whole, part);
  TORCH_CHECK_VALUE(whole.numel() == ranks * part.numel(), "a tensor for all ", ranks,
                    " ranks must have ", ranks, " times the ", part.numel(),
                    " elements of one for a single rank, but has ", whole.numel());
}

inline void broadcast(Call& call, const Tensor& tensor, int root) {
  const bool is_root = ferry_rank(call.comm()) == root;
  call.post([&](ferry_request* request) {
    return ferry_broadcast(call.comm(), is_root ? call.read(tensor) : call.write(tensor),
                           count_of(tensor), dtype_of(tensor), root, request);
  });
}

inline void all_reduce(Call& call, const Tensor& tensor, const ReduceOp& op) {
  const Tensor input = scaled(op, tensor);
  call.post([&](ferry_request* request) {
    void* const out = call.update(tensor);
    return ferry_all_reduce(call.comm(), input.is_same(tensor) ? out : call.read(input), out,
                            count_of(tensor), dtype_of(tensor), op_of(op, tensor), request);
  });
}

// Ferry packs small host tensors together.
inline void all_reduce(Call& call, const Tensors& tensors, const ReduceOp& op) {
  if (!call.device().is_cpu() || op.op_ == ReduceOp::PREMUL_SUM) {
    for (const Tensor& tensor : tensors) all_reduce(call, tensor, op);
    return;
  }
  call.post([&](ferry_request* request) {
    std::vector<ferry_tensor> list;
    list.reserve(tensors.size());
    ferry_op how = FERRY_SUM;
    for (const Tensor& tensor : tensors) {
      how = op_of(op, tensor);
      list.push_back(
          {call.update(tensor), count_of(tensor), dtype_of(tensor), 0, nullptr, nullptr, 0});
    }
    return ferry_all_reduce_coalesced(call.comm(), list.data(), list.size(), how, request);
  });
}

inline void reduce(Call& call, const Tensor& tensor, const ReduceOp& op, int root) {
  const Tensor input = scaled(op, tensor);
  const bool is_root = ferry_rank(call.comm()) == root;
  call.post([&](ferry_request* request) {
    void* const out = is_root ? call.update(tensor) : nullptr;
    return ferry_reduce(call.comm(), is_root && input.is_same(tensor) ? out : call.read(input), out,
                        count_of(tensor), dtype_of(tensor), op_of(op, tensor), root, request);
  });
}

inline void all_gather(Call& call, const Tensor& output, const Tensor& input) {
  check_whole(call, output, input);
  call.post([&](ferry_request* request) {
    return ferry_all_gather(call.comm(), call.read(input), call.write(output), count_of(input),
                            dtype_of(input), request);
  });
}

inline void all_gather(Call& call, const Tensors& outputs, const Tensor& input) {
  call.post([&](ferry_request* request) {
    const Blocks out = call.blocks(outputs, input, &Call::write);
    return ferry_all_gatherv(call.comm(), call.read(input), count_of(input), out.base,
                             out.counts.data(), out.offsets.data(), dtype_of(input), request);
  });
}

inline void gather(Call& call, at::TensorList outputs, const Tensor& input, int root) {
  call.post([&](ferry_request* request) {
    const Blocks out =
        ferry_rank(call.comm()) == root ? call.blocks(outputs, input, &Call::write) : Blocks();
    return ferry_gatherv(call.comm(), call.read(input), count_of(input), out.base,
                         out.counts.data(), out.offsets.data(), dtype_of(input), root, request);
  });
}

inline void scatter(Call& call, const Tensor& output, at::TensorList inputs, int root) {
  call.post([&](ferry_request* request) {
    const Blocks in =
        ferry_rank(call.comm()) == root ? call.blocks(inputs, output, &Call::read) : Blocks();
    return ferry_scatterv(call.comm(), in.base, in.counts.data(), in.offsets.data(),
                          call.write(output), count_of(output), dtype_of(output), root, request);
  });
}

inline void reduce_scatter(Call& call, const Tensor& output, const Tensor& input,
                           const ReduceOp& op) {
  check_whole(call, input, output);
  const Tensor terms = scaled(op, input);
  call.post([&](ferry_request* request) {
    return ferry_reduce_scatter(call.comm(), call.read(terms), call.write(output), count_of(output),
                                dtype_of(output), op_of(op, output), request);
  });
}

inline void reduce_scatter(Call& call, const Tensor& output, Tensors inputs, const ReduceOp& op) {
  for (Tensor& input : inputs) input = scaled(op, input);
  call.post([&](ferry_request* request) {
    const Blocks in = call.blocks(inputs, output, &Call::read);
    return ferry_reduce_scatterv(call.comm(), in.base, in.counts.data(), in.offsets.data(),
                                 call.write(output), count_of(output), dtype_of(output),
                                 op_of(op, output), request);
  });
}

inline void all_to_all(Call& call, const Tensors& outputs, const Tensors& inputs) {
  const Tensor& like = inputs.at(0);
  call.post([&](ferry_request* request) {
    const Blocks in = call.blocks(inputs, like, &Call::read);
    const Blocks out = call.blocks(outputs, like, &Call::write);
    return ferry_all_to_allv(call.comm(), in.base, in.counts.data(), in.offsets.data(), out.base,
                             out.counts.data(), out.offsets.data(), dtype_of(like), request);
  });
}

// Splits are of the first dimension, and none means equal ones.
inline std::vector<size_t> counts_of_splits(const Tensor& tensor,
                                            const std::vector<int64_t>& splits, int ranks) {
  std::vector<size_t> counts(static_cast<size_t>(ranks),
                             count_of(tensor) / static_cast<size_t>(ranks));
  const size_t row =
      tensor.size(0) > 0 ? count_of(tensor) / static_cast<size_t>(tensor.size(0)) : 0;
  for (size_t i = 0; i < splits.size(); ++i) {
    TORCH_CHECK_VALUE(splits[i] >= 0, "all_to_all got a negative split size");
    counts[i] = static_cast<size_t>(splits[i]) * row;
  }
  return counts;
}

inline void all_to_all(Call& call, const Tensor& output, const Tensor& input,
                       const std::vector<int64_t>& output_splits,
                       const std::vector<int64_t>& input_splits) {
  const int ranks = ferry_size(call.comm());
  call.check_same_type(output, input);
  c10d::checkSplitSizes(input_splits, input, ranks);
  c10d::checkSplitSizes(output_splits, output, ranks);
  const bool is_even = input_splits.empty() && output_splits.empty();
  TORCH_CHECK_VALUE(!is_even || input.numel() == output.numel(),
                    "all_to_all without split sizes needs an output as large as its input");
  call.post([&](ferry_request* request) {
    void* const in = call.read(input);
    void* const out = call.write(output);
    if (is_even)
      return ferry_all_to_all(call.comm(), in, out, count_of(input) / static_cast<size_t>(ranks),
                              dtype_of(input), request);
    return ferry_all_to_allv(call.comm(), in, counts_of_splits(input, input_splits, ranks).data(),
                             nullptr, out, counts_of_splits(output, output_splits, ranks).data(),
                             nullptr, dtype_of(input), request);
  });
}

// Gathers every rank's entries, and adds up those with the same index. `call` must block.
inline void all_reduce_sparse(Call& call, Tensor& tensor, const ReduceOp& op) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      op.op_ == ReduceOp::SUM && tensor.is_cpu(),
      "the back end 'ferry' reduces sparse tensors only with SUM, and only on the CPU");
  const at::AutoDispatchBelowAutograd below_autograd;
  const Tensor own = tensor.coalesce();
  const int64_t ranks = ferry_size(call.comm());
  std::vector<int64_t> shape = own.sizes().vec();
  shape.insert(shape.end(), {own.sparse_dim(), own._nnz()});
  const Tensor own_shape = at::tensor(shape, at::kLong);
  const Tensor shapes = own_shape.new_empty({ranks, own_shape.numel()});
  all_gather(call, shapes, own_shape);
  std::vector<int64_t> entries;
  for (int64_t rank = 0; rank < ranks; ++rank) {
    TORCH_CHECK_WITH(
        DistBackendError, shapes[rank].slice(0, 0, -1).equal(own_shape.slice(0, 0, -1)),
        "all_reduce: rank ", rank, " passed a sparse tensor of another shape than rank ",
        ferry_rank(call.comm()), "'s ", own.sizes());
    entries.push_back(shapes[rank][-1].item<int64_t>());
  }
  const auto gathered = [&](const Tensor& rows) {
    std::vector<int64_t> sizes = rows.sizes().vec();
    sizes[0] = std::reduce(entries.begin(), entries.end());
    Tensor all = rows.new_empty(sizes);
    all_gather(call, all.split_with_sizes(entries), rows);
    return all;
  };
  const Tensor indices = gathered(own._indices().t());
  const Tensor values = gathered(own._values());
  tensor.copy_(
      at::_sparse_coo_tensor_unsafe(indices.t(), values, own.sizes(), own.options()).coalesce());
}

}  // namespace ferry_torch::collectives
