// Collectives on lists of tensors.
#include "training/lists.hpp"

#include <ferry/lists.h>

#include "api/training/tensors.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

// `post` checks the arguments and gives the request. *request is NULL unless it succeeds.
template <typename Post>
ferry_status list_call(const char* function, ferry_comm comm, ferry_request* request, Post post) {
  if (request != nullptr) *request = nullptr;
  return with_ranks(function, comm, [&](const Ranks& ranks) {
    Request& posted = post(ranks, ranks.sees_cuda());
    if (request == nullptr) return ranks.finish(posted);
    *request = handle_of(posted);
  });
}

// Returns whether this rank is the root.
bool checked_list_root(const Ranks& ranks, int root) {
  check_rank(root, ranks.communicator().size(), "root");
  return root == ranks.rank();
}

training::RootTensor checked_root_tensor(const Ranks& ranks, const TensorList& tensors, int root,
                                         size_t index) {
  checked_list_root(ranks, root);
  if (index >= tensors.size()) {
    fail(FERRY_ERR_INVALID, "root_tensor is ", index, ", but n is ", tensors.size());
  }
  return {root, index};
}

void require_disjoint(const TensorList& tensors, bool written = true) {
  OverlapCheck overlaps;
  overlaps.add(tensors, written);
  overlaps.run();
}

// `in_place` tells the inputs that are their own outputs.
template <typename InPlace>
void require_disjoint(const TensorList& in, const TensorList& out, InPlace in_place) {
  OverlapCheck overlaps;
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in_place(i)) overlaps.add(in, i, i + 1, false);
  }
  overlaps.add(out, true);
  overlaps.run();
}

// `in` is empty unless this rank has something to give.
void check_from_list(const Ranks& ranks, const TensorList& in, const TensorList& out) {
  if (in.size() == 0) return;
  in.require_type(out[0].dtype, "out");
  in.require_match(ranks.own(), out, 0);
  require_disjoint(in, out,
                   [&](size_t i) { return i == ranks.own() && in[i].data == out[0].data; });
}

void check_into_list(const Ranks& ranks, const TensorList& in, const TensorList& out) {
  if (out.size() == 0) return;
  out.require_type(in[0].dtype, "in");
  out.require_match(ranks.own(), in, 0);
  require_disjoint(in, out, [&](size_t) { return in[0].data == out[ranks.own()].data; });
}

// Each of `wholes` must have a block like those of `blocks` for every tensor on every rank.
void check_multigpu_blocks(const Ranks& ranks, const TensorList& blocks, const TensorList& wholes) {
  blocks.require_alike();
  wholes.require_alike();
  wholes.require_type(blocks[0].dtype, "the other list");
  const size_t count = checked_bytes(blocks[0].count, ranks.size() * blocks.size(), "count");
  if (wholes[0].count == count) return;
  fail(FERRY_ERR_INVALID, wholes.title(0), " has ", wholes[0].count, " elements, but must have ",
       count, ": those of ", blocks.title(0), " for each of ", blocks.size(), " tensors on ",
       ranks.size(), " ranks");
}

// For an empty list, whose operator is still checked and compared.
ferry_dtype any_type_for(ferry_op op) {
  if (applies(op, FERRY_FLOAT64_INT64)) return FERRY_FLOAT64_INT64;
  return applies(op, FERRY_BYTE) ? FERRY_BYTE : FERRY_FLOAT32;
}

Reduction checked_multigpu_reduction(const TensorList& tensors, ferry_op op) {
  tensors.require_alike();
  return checked_reduction(tensors[0].dtype, op);
}

}  // namespace

ferry_status ferry_all_reduce_coalesced(ferry_comm comm, const ferry_tensor* tensors, size_t n,
                                        ferry_op op, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList list(tensors, n, "tensors", cuda);
    Reduction reduction = n > 0 ? Reduction{} : checked_reduction(any_type_for(op), op);
    for (const Tensor& tensor : list.tensors()) {
      if (tensor.dtype != reduction.dtype) reduction = checked_reduction(tensor.dtype, op);
    }
    require_disjoint(list);
    return training::all_reduce_coalesced(ranks, list.tensors(), reduction);
  });
}

ferry_status ferry_broadcast_coalesced(ferry_comm comm, const ferry_tensor* tensors, size_t n,
                                       int root, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList list(tensors, n, "tensors", cuda);
    require_disjoint(list, !checked_list_root(ranks, root));
    return training::broadcast_coalesced(ranks, list.tensors(), root);
  });
}

ferry_status ferry_all_gather_coalesced(ferry_comm comm, const ferry_tensor* in,
                                        const ferry_tensor* out, size_t n, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList inputs(in, n, "in", cuda);
    const TensorList outputs(out, n * ranks.size(), "out", cuda);
    for (size_t i = 0; i < outputs.size(); ++i) outputs.require_match(i, inputs, i % n);
    require_disjoint(inputs, outputs,
                     [&](size_t i) { return inputs[i].data == outputs[ranks.own() * n + i].data; });
    return training::all_gather_coalesced(ranks, inputs.tensors(), outputs.tensors());
  });
}

ferry_status ferry_scatter_list(ferry_comm comm, const ferry_tensor* in_list,
                                const ferry_tensor* out, int root, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList inputs(in_list, checked_list_root(ranks, root) ? ranks.size() : 0, "in_list",
                            cuda);
    const TensorList output(out, "out", cuda);
    check_from_list(ranks, inputs, output);
    return training::scatter_list(ranks, inputs.tensors(), output[0], root);
  });
}

ferry_status ferry_gather_list(ferry_comm comm, const ferry_tensor* in,
                               const ferry_tensor* out_list, int root, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList input(in, "in", cuda);
    const TensorList outputs(out_list, checked_list_root(ranks, root) ? ranks.size() : 0,
                             "out_list", cuda);
    check_into_list(ranks, input, outputs);
    return training::gather_list(ranks, input[0], outputs.tensors(), root);
  });
}

ferry_status ferry_all_gather_list(ferry_comm comm, const ferry_tensor* in,
                                   const ferry_tensor* out_list, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList input(in, "in", cuda);
    const TensorList outputs(out_list, ranks.size(), "out_list", cuda);
    check_into_list(ranks, input, outputs);
    return training::all_gather_list(ranks, input[0], outputs.tensors());
  });
}

ferry_status ferry_reduce_scatter_list(ferry_comm comm, const ferry_tensor* in_list,
                                       const ferry_tensor* out, ferry_op op,
                                       ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList inputs(in_list, ranks.size(), "in_list", cuda);
    const TensorList output(out, "out", cuda);
    check_from_list(ranks, inputs, output);
    return training::reduce_scatter_list(ranks, inputs.tensors(), output[0],
                                         checked_reduction(output[0].dtype, op));
  });
}

ferry_status ferry_all_to_all_list(ferry_comm comm, const ferry_tensor* in_list,
                                   const ferry_tensor* out_list, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList inputs(in_list, ranks.size(), "in_list", cuda);
    const TensorList outputs(out_list, ranks.size(), "out_list", cuda);
    inputs.require_type(outputs[0].dtype, "out_list[0]");
    outputs.require_type(outputs[0].dtype, "out_list[0]");
    inputs.require_match(ranks.own(), outputs, ranks.own());
    const Tensors in = inputs.tensors();
    const bool in_place = std::equal(
        in.begin(), in.end(), outputs.tensors().begin(),
        [](const Tensor& a, const Tensor& b) { return a.data == b.data && a.count == b.count; });
    require_disjoint(inputs, outputs, [&](size_t) { return in_place; });
    return training::all_to_all_list(ranks, in, outputs.tensors(), in_place);
  });
}

ferry_status ferry_broadcast_multigpu(ferry_comm comm, const ferry_tensor* tensors, size_t n,
                                      int root, size_t root_tensor, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList list(tensors, n, "tensors", cuda);
    list.require_alike();
    require_disjoint(list);
    return training::broadcast_multigpu(ranks, list.tensors(),
                                        checked_root_tensor(ranks, list, root, root_tensor));
  });
}

ferry_status ferry_all_reduce_multigpu(ferry_comm comm, const ferry_tensor* tensors, size_t n,
                                       ferry_op op, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList list(tensors, n, "tensors", cuda);
    const Reduction reduction = checked_multigpu_reduction(list, op);
    require_disjoint(list);
    return training::all_reduce_multigpu(ranks, list.tensors(), reduction);
  });
}

ferry_status ferry_reduce_multigpu(ferry_comm comm, const ferry_tensor* tensors, size_t n,
                                   ferry_op op, int root, size_t root_tensor,
                                   ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList list(tensors, n, "tensors", cuda);
    const Reduction reduction = checked_multigpu_reduction(list, op);
    require_disjoint(list);
    return training::reduce_multigpu(ranks, list.tensors(), reduction,
                                     checked_root_tensor(ranks, list, root, root_tensor));
  });
}

ferry_status ferry_all_gather_multigpu(ferry_comm comm, const ferry_tensor* in,
                                       const ferry_tensor* out, size_t n, ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList inputs(in, n, "in", cuda);
    const TensorList outputs(out, n, "out", cuda);
    check_multigpu_blocks(ranks, inputs, outputs);
    require_disjoint(inputs, outputs, [&](size_t i) {
      const size_t count = inputs[i].count;
      return inputs[i].data == outputs[i].part((ranks.own() * n + i) * count, count).data;
    });
    return training::all_gather_multigpu(ranks, inputs.tensors(), outputs.tensors());
  });
}

ferry_status ferry_reduce_scatter_multigpu(ferry_comm comm, const ferry_tensor* in,
                                           const ferry_tensor* out, size_t n, ferry_op op,
                                           ferry_request* request) {
  return list_call(__func__, comm, request, [&](const Ranks& ranks, bool cuda) -> Request& {
    const TensorList inputs(in, n, "in", cuda);
    const TensorList outputs(out, n, "out", cuda);
    check_multigpu_blocks(ranks, outputs, inputs);
    // The inputs are all read before any output is written, so the two may share memory.
    require_disjoint(outputs);
    return training::reduce_scatter_multigpu(ranks, inputs.tensors(), outputs.tensors(),
                                             checked_reduction(inputs[0].dtype, op));
  });
}
