// Several collectives, and the local copies before and after them, behind one request.
//
// All of them are posted at once, so they keep their place among the communicator's other calls.
// Packing happens as they are posted, and unpacking when the request concludes.
#pragma once

#include "gpu/mover.hpp"
#include "training/ranks.hpp"

namespace ferry::training {

// One collective. Its fields mean what Call's do; a buffer that is not touched is null.
struct Stage {
  Operation operation;
  ferry_dtype dtype;
  size_t count = 0;
  std::byte* in = nullptr;
  std::byte* out = nullptr;
  bool in_place = false;
  int root = 0;
  Reduction reduction{};
  std::span<const Block> in_blocks{};
  std::span<const Block> out_blocks{};
  Location location{};  // optional: the device that holds both buffers
};

inline Stage in_place_stage(Operation operation, const Tensor& tensor) {
  return {.operation = operation,
          .dtype = tensor.dtype,
          .count = tensor.count,
          .in = tensor.data,
          .out = tensor.data,
          .in_place = true,
          .location = tensor.count > 0 ? tensor.location : Location{}};
}

inline Stage all_reduce_stage(const Tensor& tensor, const Reduction& reduction) {
  Stage stage = in_place_stage(Operation::all_reduce, tensor);
  stage.reduction = reduction;
  stage.reduction.dtype = tensor.dtype;
  return stage;
}

inline Stage broadcast_stage(const Tensor& tensor, int root) {
  Stage stage = in_place_stage(Operation::broadcast, tensor);
  stage.root = root;
  return stage;
}

// `whole` has a block for each rank.
inline Stage all_gather_stage(const Ranks& ranks, const Tensor& whole) {
  Stage stage = in_place_stage(Operation::all_gather, whole);
  stage.count = whole.count / ranks.size();
  stage.in = whole.part(ranks.own() * stage.count, stage.count).data;
  return stage;
}

// A list with a tensor for each rank, as one buffer of a v-form.
struct Spread {
  std::byte* base = nullptr;
  std::span<const Block> blocks;
  bool packed = false;

  // Whether the call's other buffer is in place, given the list's entry for this rank.
  bool holds(const Tensor& other, const Tensor& own) const {
    return !packed && other.count > 0 && other.data == own.data;
  }
};

class Batch {
 public:
  // Ranks whose `digest` differs get MISMATCH.
  Batch(const Ranks& ranks, uint64_t digest);
  // Ends the communicator if only some of the stages have been posted.
  ~Batch();
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  // Memory on the device of `near`, which lasts until the request concludes.
  Tensor packing_buffer(const Tensor& near, size_t count, ferry_dtype dtype);

  // Local work before the next stage.
  Mover& mover_for(const Tensor& tensor) {
    stream_.before_touching(tensor);
    return mover_;
  }
  void pack(const Tensor& target, const Tensor& source) { mover_for(source).copy(target, source); }

  // Local work after the last stage, in the order given.
  void unpack(const Tensor& target, const Tensor& source);
  void unpack_result(const Reduction& reduction, const Tensor& target, const Tensor& partial);

  // Of every `stride`th tensor. Each is valid until the next call of the same function.
  Spread spread_input(Tensors list);
  Spread spread_output(Tensors list, size_t stride = 1);

  // For stages whose buffers no work on the stream can still be using.
  void skip_stream() { skips_stream_ = true; }
  void post(const Stage& stage);
  // Needs a stage to have been posted.
  Request& close();

 private:
  class Remainder;

  template <typename Move>
  Spread spread(Tensors list, size_t stride, std::vector<Block>& blocks, Move move);

  const Ranks& ranks_;
  uint64_t digest_;
  StreamWait stream_;
  Mover mover_;
  Remainder* remainder_;
  Location followed_;  // a stage that is posted already waits for its stream
  bool skips_stream_ = false;
};

}  // namespace ferry::training
