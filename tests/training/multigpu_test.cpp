// Several tensors on each rank, acting as ranks of their own.
#include <ferry/lists.h>

#include "tensors.hpp"

namespace ranks {
namespace {

using MultiGpu = TrainingTest;

// Each rank has two tensors, which act as ranks 2r and 2r + 1.
TEST_F(MultiGpu, Reductions) {
  constexpr size_t count = 300;
  ferry_op scaled = 0;
  expect_ok(ferry_op_scaled_sum(test_scale, &scaled));
  const std::vector<Reduction> reductions = {
      {FERRY_FLOAT32, FERRY_SUM, 1},  {FERRY_FLOAT16, FERRY_AVG, 2},
      {FERRY_FLOAT64, scaled_sum, 3}, {FERRY_INT8, FERRY_AVG, 4},
      {FERRY_BFLOAT16, FERRY_MIN, 5}, {FERRY_FLOAT64_INT64, FERRY_MAXLOC, 6}};
  for (const Reduction& reduction : reductions) {
    const ferry_op op = reduction.op == scaled_sum ? scaled : reduction.op;
    const size_t block = count * ferry_dtype_size(reduction.dtype);
    const size_t whole = count * 2 * members;
    const Bytes result = result_of(reduction, whole, 2 * size);
    TensorSet all, rooted, in, out;
    for (const int acting : {2 * rank, 2 * rank + 1}) {
      for (TensorSet* set : {&all, &rooted, &in})
        set->add(input_of(reduction, whole, acting), reduction.dtype);
      out.add(blank(block), reduction.dtype);
    }
    run([&](ferry_request* r) { return ferry_all_reduce_multigpu(comm, all.data(), 2, op, r); });
    run([&](ferry_request* r) {
      return ferry_reduce_multigpu(comm, rooted.data(), 2, op, last, 1, r);
    });
    run([&](ferry_request* r) {
      return ferry_reduce_scatter_multigpu(comm, in.data(), out.data(), 2, op, r);
    });
    for (size_t i = 0; i < 2; ++i) {
      const Bytes input = input_of(reduction, whole, static_cast<int>(2 * own + i));
      all.expect(i, result);
      rooted.expect(i, rank == last && i == 1 ? result : input);
      in.expect(i, input);
      out.expect(i, slice_of(result, (2 * own + i) * block, block));
    }
  }
  expect_ok(ferry_op_destroy(scaled));
}

TEST_F(MultiGpu, HalvesRoundOnce) {
  // In bfloat16, 256 + 1 is 256.
  TensorSet set;
  for (const double value : {rank == 0 ? 256.0 : 0.0, 1.0, 1.0})
    set.add(encode_reals(FERRY_BFLOAT16, {value}), FERRY_BFLOAT16);
  expect_ok(ferry_all_reduce_multigpu(comm, set.data(), 3, FERRY_SUM, nullptr));
  set.expect(2, encode_reals(FERRY_BFLOAT16, {256.0 + 2 * size}));
}

TEST_F(MultiGpu, BroadcastAndAllGather) {
  constexpr size_t bytes = 1000;
  TensorSet set, out;
  Bytes gathered;
  for (int acting = 0; acting < 3 * size; ++acting) {
    append(gathered, pattern(bytes, acting));
    if (acting / 3 != rank) continue;
    set.add(pattern(bytes, acting), FERRY_INT16);
    out.add(blank(3 * members * bytes), FERRY_INT16);
  }
  run([&](ferry_request* r) {
    return ferry_all_gather_multigpu(comm, set.data(), out.data(), 3, r);
  });
  std::array<ferry_tensor, 3> in_place{};
  for (size_t i = 0; i < 3; ++i) {
    in_place[i] = tensor_of(out.buffer(i).data((3 * own + i) * bytes), bytes / 2, FERRY_INT16);
  }
  expect_ok(ferry_all_gather_multigpu(comm, in_place.data(), out.data(), 3, nullptr));
  run([&](ferry_request* r) { return ferry_broadcast_multigpu(comm, set.data(), 3, last, 2, r); });
  for (size_t i = 0; i < 3; ++i) {
    out.expect(i, gathered);
    set.expect(i, pattern(bytes, 3 * last + 2));
  }
}

}  // namespace
}  // namespace ranks
