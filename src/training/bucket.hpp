// One bucket of a reducer: where each of its gradients is reduced, and the copies there and back.
//
// A gradient is reduced where it lies, unless it must be compressed, must be part of a flat buffer
// for the user's hook, or is too small to be worth a collective of its own.
#pragma once

#include <ferry/reducer.h>

#include <string>
#include <vector>

#include "gpu/gates.hpp"
#include "gpu/mover.hpp"
#include "gpu/storage.hpp"

namespace ferry::training {

enum class Mark : uint8_t { none, ready, unused };

struct Gradient {
  Tensor tensor;
  std::string name;
  std::vector<size_t> shape;

  size_t bucket = 0;
  Tensor slot{};     // where it is reduced: the tensor itself, or a part of its bucket's copy
  Storage backup{};  // for when it is reduced in place, and turns out to be unused everywhere
  Mark mark = Mark::none;

  bool in_place() const { return slot.data == tensor.data; }
};

class Bucket {
 public:
  struct Rules {
    ferry_hook hook;
    ferry_unused unused;
    bool views;
    size_t large_bytes;
  };

  // Assigns slots to the gradients at `indices`, which ascend. Both spans must outlive the bucket.
  Bucket(Gpus& gpus, const Rules& rules, std::span<Gradient> gradients,
         std::vector<size_t> indices);

  // Fills in all fields except those that only the reducer knows.
  ferry_bucket describe() const;
  // Describes the bucket after `empty`: it points at the gradients themselves, and has no copy.
  ferry_bucket with_results(ferry_bucket described) const;
  // What the built-in hooks reduce.
  Tensors stretches() const { return stretches_; }
  size_t copy_bytes() const { return copy_.tensor().bytes(); }

  void begin_step() { unmarked_ = indices_.size(); }
  void count_mark() { --unmarked_; }
  bool full() const { return unmarked_ == 0; }
  // Closes the gates behind the work that is on the stream now.
  void follow_stream(void* stream);
  Gates& gates() { return gates_; }

  bool needs_filling() const { return copy_bytes() > 0 || !all_ready(); }
  void fill();
  // `elsewhere`, unless it is empty, holds the flat result. `used` has an entry for each gradient.
  void empty(const Tensor& elsewhere, std::span<const uint8_t> used);

 private:
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const size_t index : indices_) visit(gradients_[index]);
  }
  ferry_dtype travelling_type() const;
  bool all_ready() const;
  bool casts_whole() const { return cast_whole_.count > 0 && all_ready(); }
  Tensor as_one_vector() const;
  void place_apart();

  Gpus& gpus_;
  Rules rules_;
  std::span<Gradient> gradients_;
  std::vector<size_t> indices_;
  Tensor flat_;        // its data is null unless the slots lie end to end, uncompressed
  Tensor cast_whole_;  // the gradients, if they are compressed and lie end to end
  Storage copy_;
  std::vector<Tensor> stretches_;
  std::vector<ferry_tensor> shown_slots_, shown_gradients_;
  size_t unmarked_ = 0;
  Gates gates_;
};

// Whether each of the gradients at `indices` begins where the one before it ends.
bool lie_end_to_end(Tensors tensors, std::span<const size_t> indices);

}  // namespace ferry::training
