#include "training/bucket.hpp"

namespace ferry::training {

Bucket::Bucket(Gpus& gpus, const Rules& rules, std::span<Gradient> gradients,
               std::vector<size_t> indices)
    : gpus_(gpus), rules_(rules), gradients_(gradients), indices_(std::move(indices)) {
  flat_ = gradients_[indices_.front()].tensor.part(0, 0);
  for_each([&](Gradient& gradient) {
    flat_.count += gradient.tensor.count;
    gradient.slot = gradient.tensor;
    gradient.backup = {};
  });
  const bool compresses = travelling_type() != flat_.dtype;
  const bool end_to_end = rules_.views || indices_.size() == 1;
  if (end_to_end && !compresses) {
    flat_ = as_one_vector();
    stretches_ = {flat_};
  } else {
    place_apart();
    if (end_to_end) cast_whole_ = as_one_vector();
  }
  for_each([&](const Gradient& gradient) {
    const Tensor& tensor = gradient.tensor;
    shown_gradients_.push_back({tensor.data, tensor.count, tensor.dtype,
                                static_cast<int>(gradient.shape.size()), gradient.shape.data(),
                                gradient.name.c_str(), 0});
    shown_slots_.push_back(shown_gradients_.back());
    if (flat_.data != nullptr) shown_slots_.back().data = gradient.slot.data;
  });
}

ferry_dtype Bucket::travelling_type() const {
  if (flat_.dtype != FERRY_FLOAT32) return flat_.dtype;
  if (rules_.hook == FERRY_HOOK_FP16_COMPRESS) return FERRY_FLOAT16;
  return rules_.hook == FERRY_HOOK_BF16_COMPRESS ? FERRY_BFLOAT16 : flat_.dtype;
}

Tensor Bucket::as_one_vector() const {
  Tensor vector = flat_;
  for_each([&](const Gradient& gradient) {
    if (vector.data == nullptr) vector.data = gradient.tensor.data;
  });
  return vector;
}

void Bucket::place_apart() {
  const ferry_dtype dtype = travelling_type();
  const bool copies_all = dtype != flat_.dtype || rules_.hook == FERRY_HOOK_USER;
  const auto is_copied = [&](const Gradient& gradient) {
    return copies_all || gradient.tensor.bytes() < rules_.large_bytes;
  };
  size_t copied = 0;
  for_each(
      [&](const Gradient& gradient) { copied += is_copied(gradient) ? gradient.tensor.count : 0; });
  copy_ = Storage(gpus_, flat_.location.device, copied, dtype);
  // The copy is reduced first, while it is still in the cache. An empty bucket also needs a call to
  // wait for.
  if (copied > 0 || flat_.count == 0) stretches_ = {copy_.tensor()};
  Slicer slots(copy_.tensor());
  for_each([&](Gradient& gradient) {
    if (!is_copied(gradient)) return stretches_.push_back(gradient.tensor);
    gradient.slot = slots.next(gradient.tensor.count);
  });
  if (rules_.hook == FERRY_HOOK_USER) flat_ = copy_.tensor();
}

ferry_bucket Bucket::describe() const {
  ferry_bucket bucket{};
  bucket.size = sizeof bucket;
  bucket.buffer = flat_.data;
  bucket.count = flat_.count;
  bucket.dtype = flat_.dtype;
  bucket.n = indices_.size();
  bucket.members = indices_.data();
  bucket.gradients = shown_slots_.data();
  return bucket;
}

ferry_bucket Bucket::with_results(ferry_bucket described) const {
  if (copy_bytes() > 0) described.buffer = nullptr;
  described.gradients = shown_gradients_.data();
  return described;
}

void Bucket::follow_stream(void* stream) {
  gates_.clear();
  for_each(
      [&](const Gradient& gradient) { gates_.cover(gpus_, stream, gradient.tensor.location); });
  gates_.cover_kernels(gpus_, flat_.location);
}

bool Bucket::all_ready() const {
  return std::all_of(indices_.begin(), indices_.end(),
                     [&](size_t index) { return gradients_[index].mark == Mark::ready; });
}

void Bucket::fill() {
  Mover mover(gpus_);
  if (casts_whole()) {
    mover.copy(copy_.tensor(), cast_whole_);
    return mover.drain();
  }
  for_each([&](Gradient& gradient) {
    const Tensor& tensor = gradient.tensor;
    const bool skipped = gradient.mark == Mark::unused;
    if (skipped && gradient.in_place()) {
      if (gradient.backup.tensor().data == nullptr) {
        gradient.backup = Storage(gpus_, tensor.location.device, tensor.count, tensor.dtype);
      }
      mover.copy(gradient.backup.tensor(), tensor);
    }
    if (skipped && rules_.unused == FERRY_UNUSED_ADDS_ZERO) return mover.zero(gradient.slot);
    mover.copy(gradient.slot, tensor);
  });
  mover.drain();
}

void Bucket::empty(const Tensor& elsewhere, std::span<const uint8_t> used) {
  Mover mover(gpus_);
  if (casts_whole()) {
    mover.copy(cast_whole_, copy_.tensor());
    return mover.drain();
  }
  Slicer parts(elsewhere);
  for (const size_t index : indices_) {
    const Gradient& gradient = gradients_[index];
    const Tensor result = elsewhere.count > 0 ? parts.next(gradient.tensor.count) : gradient.slot;
    if (used[index] != 0) {
      mover.copy(gradient.tensor, result);
    } else if (gradient.in_place()) {
      mover.copy(gradient.tensor, gradient.backup.tensor());
    }
  }
  mover.drain();
}

bool lie_end_to_end(Tensors tensors, std::span<const size_t> indices) {
  const std::byte* end = nullptr;
  for (const size_t index : indices) {
    const Tensor& tensor = tensors[index];
    if (tensor.count == 0) continue;
    if (end != nullptr && tensor.data != end) return false;
    end = tensor.data + tensor.bytes();
  }
  return true;
}

}  // namespace ferry::training
