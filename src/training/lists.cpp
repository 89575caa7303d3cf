// A tensor for each rank: the v-forms, with each tensor as a block where it lies.
#include "training/lists.hpp"

#include "training/batch.hpp"

namespace ferry::training {
namespace {

// From a list to one tensor.
Request& from_list(const Ranks& ranks, Stage stage, Tensors in, const Tensor& out) {
  Batch batch(ranks, 0);
  if (!in.empty()) {
    const Spread inputs = batch.spread_input(in);
    stage.in = inputs.base;
    stage.in_blocks = inputs.blocks;
    stage.in_place = inputs.holds(out, in[ranks.own()]);
  }
  stage.out = out.data;
  stage.count = out.count;
  batch.post(stage);
  return batch.close();
}

Request& into_list(const Ranks& ranks, Stage stage, const Tensor& in, Tensors out) {
  Batch batch(ranks, 0);
  if (!out.empty()) {
    const Spread outputs = batch.spread_output(out);
    stage.out = outputs.base;
    stage.out_blocks = outputs.blocks;
    stage.in_place = outputs.holds(in, out[ranks.own()]);
  }
  stage.in = in.data;
  stage.count = in.count;
  batch.post(stage);
  return batch.close();
}

}  // namespace

Request& scatter_list(const Ranks& ranks, Tensors in, const Tensor& out, int root) {
  return from_list(ranks, {.operation = Operation::scatterv, .dtype = out.dtype, .root = root}, in,
                   out);
}

Request& gather_list(const Ranks& ranks, const Tensor& in, Tensors out, int root) {
  return into_list(ranks, {.operation = Operation::gatherv, .dtype = in.dtype, .root = root}, in,
                   out);
}

Request& all_gather_list(const Ranks& ranks, const Tensor& in, Tensors out) {
  return into_list(ranks, {Operation::all_gatherv, in.dtype}, in, out);
}

Request& reduce_scatter_list(const Ranks& ranks, Tensors in, const Tensor& out,
                             Reduction reduction) {
  reduction.divisor = static_cast<int>(ranks.size());
  return from_list(
      ranks, {.operation = Operation::reduce_scatterv, .dtype = out.dtype, .reduction = reduction},
      in, out);
}

Request& all_to_all_list(const Ranks& ranks, Tensors in, Tensors out, bool in_place) {
  Batch batch(ranks, 0);
  const Spread inputs = batch.spread_input(in);
  const Spread outputs = batch.spread_output(out);
  batch.post({.operation = Operation::all_to_allv,
              .dtype = in.front().dtype,
              .in = inputs.base,
              .out = outputs.base,
              .in_place = in_place && !inputs.packed,
              .in_blocks = inputs.blocks,
              .out_blocks = outputs.blocks});
  return batch.close();
}

}  // namespace ferry::training
