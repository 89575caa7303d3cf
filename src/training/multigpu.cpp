// Several tensors on each rank, acting as ranks of their own: local work around one collective.
//
// A reduction travels as partials, so that half types still round once, a scale is applied once,
// and an average divides by the number of all the tensors.
#include "training/batch.hpp"
#include "training/lists.hpp"

namespace ferry::training {
namespace {

ferry_dtype partial_type(ferry_dtype dtype) { return is_narrow(dtype) ? FERRY_FLOAT32 : dtype; }

// The part of the reduction `whole` that remains to be done between ranks.
Reduction among_partials(const Reduction& whole) {
  const bool sums = whole.op == FERRY_AVG || whole.op == scaled_sum;
  return {partial_type(whole.dtype), sums ? FERRY_SUM : whole.op};
}

// Digests the arguments that the signature of the inner collective does not show.
uint64_t digest_of_reduction(const Reduction& whole, size_t n, size_t root_tensor = 0) {
  const uint64_t kind = static_cast<uint64_t>(whole.dtype) << 32 | static_cast<uint32_t>(whole.op);
  return mix(mix(mix(n, root_tensor), kind), std::bit_cast<uint64_t>(whole.scale));
}

Reduction over_all_tensors(const Ranks& ranks, Tensors tensors, Reduction reduction) {
  reduction.divisor = static_cast<int>(ranks.size() * tensors.size());
  return reduction;
}

// Gives the partial of this rank's tensors, in tensors[first] itself if that may be written.
Tensor reduce_own_tensors(Batch& batch, Tensors tensors, const Reduction& reduction, size_t first,
                          bool writable) {
  const Tensor& start = tensors[first];
  const Tensor partial = writable && !is_narrow(start.dtype)
                             ? start
                             : batch.packing_buffer(start, start.count, partial_type(start.dtype));
  if (partial.data != start.data || reduction.op == scaled_sum) {
    batch.mover_for(start).convert(reduction, {partial, Form::partial}, {start, Form::input});
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (i != first) batch.mover_for(tensors[i]).accumulate(reduction, partial, tensors[i]);
  }
  return partial;
}

void copy_to_the_others(Batch& batch, Tensors tensors, size_t source) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (i != source) batch.unpack(tensors[i], tensors[source]);
  }
}

}  // namespace

Request& broadcast_multigpu(const Ranks& ranks, Tensors tensors, RootTensor root) {
  Batch batch(ranks, mix(tensors.size(), mix(0, root.index)));
  copy_to_the_others(batch, tensors, root.index);
  batch.post(broadcast_stage(tensors[root.index], root.rank));
  return batch.close();
}

Request& all_reduce_multigpu(const Ranks& ranks, Tensors tensors, Reduction reduction) {
  reduction = over_all_tensors(ranks, tensors, reduction);
  Batch batch(ranks, digest_of_reduction(reduction, tensors.size()));
  const Tensor partial = reduce_own_tensors(batch, tensors, reduction, 0, true);
  batch.unpack_result(reduction, tensors.front(), partial);
  copy_to_the_others(batch, tensors, 0);
  batch.post(all_reduce_stage(partial, among_partials(reduction)));
  return batch.close();
}

Request& reduce_multigpu(const Ranks& ranks, Tensors tensors, Reduction reduction,
                         RootTensor root) {
  reduction = over_all_tensors(ranks, tensors, reduction);
  Batch batch(ranks, digest_of_reduction(reduction, tensors.size(), root.index));
  const bool is_root = ranks.rank() == root.rank;
  const Tensor partial = reduce_own_tensors(batch, tensors, reduction, root.index, is_root);
  if (is_root) batch.unpack_result(reduction, tensors[root.index], partial);
  batch.post({Operation::reduce, partial.dtype, partial.count, partial.data,
              is_root ? partial.data : nullptr, is_root, root.rank, among_partials(reduction)});
  return batch.close();
}

Request& all_gather_multigpu(const Ranks& ranks, Tensors in, Tensors out) {
  Batch batch(ranks, in.size());
  const size_t own_count = total_count(in);
  Slicer own_blocks(out.front().part(ranks.own() * own_count, own_count));
  batch.mover_for(out.front());
  for (const Tensor& tensor : in) batch.pack(own_blocks.next(tensor.count), tensor);
  copy_to_the_others(batch, out, 0);
  batch.post(all_gather_stage(ranks, out.front()));
  return batch.close();
}

Request& reduce_scatter_multigpu(const Ranks& ranks, Tensors in, Tensors out, Reduction reduction) {
  reduction = over_all_tensors(ranks, in, reduction);
  Batch batch(ranks, digest_of_reduction(reduction, in.size()));
  const Tensor partial = reduce_own_tensors(batch, in, reduction, 0, false);
  const size_t own_count = total_count(out);
  const Tensor own = partial.part(ranks.own() * own_count, own_count);
  Slicer own_blocks(own);
  for (const Tensor& tensor : out) {
    batch.unpack_result(reduction, tensor, own_blocks.next(tensor.count));
  }
  batch.post({Operation::reduce_scatter, partial.dtype, own_count, partial.data, own.data, true, 0,
              among_partials(reduction)});
  return batch.close();
}

}  // namespace ferry::training
