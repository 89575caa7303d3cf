// Local copies and arithmetic, in order, on tensors in any memory. Work on a GPU is only queued:
// it has happened once drain returns. A Mover knows nothing of the application's streams.
#pragma once

#include "base/bytes.hpp"
#include "gpu/gpu.hpp"
#include "gpu/tensor.hpp"

namespace ferry {

// A tensor, and the stage of a reduction that it has reached.
struct Term {
  Tensor tensor;
  Form form;
};

class Mover {
 public:
  explicit Mover(Gpus& gpus) : gpus_(gpus) {}
  // After a failure, keeps the GPU from touching memory that is about to be given back.
  ~Mover();
  Mover(const Mover&) = delete;
  Mover& operator=(const Mover&) = delete;

  // The counts must be equal. So must the types, unless both are real.
  void copy(const Tensor& target, const Tensor& source) {
    if (target.dtype != source.dtype) return cast(target, source);
    if (target.data == source.data) return;
    if (turn_to(target, source) != nullptr) return copy_on_gpu(target, source);
    copy_bytes(target.data, source.data, source.bytes());
  }
  // Both sides are in the memory of `packed`.
  void run_pack_job(const View& view, std::byte* first, const Tensor& packed, Direction direction);
  void zero(const Tensor& target);
  // As in memory/reduce.hpp.
  void convert(const Reduction& reduction, const Term& target, const Term& source);
  void accumulate(const Reduction& reduction, const Tensor& partial, const Tensor& input);

  void drain();

 private:
  // The GPU that is to do the next step, or null for the host. Only work on one GPU is ordered.
  Gpu* turn_to(const Tensor& target, const Tensor& source) {
    const int device = (target.location.on_device() ? target : source).location.device;
    if (device != device_) switch_to(device);
    return gpu_;
  }
  void switch_to(int device);
  bool is_foreign(const Tensor& tensor) const { return tensor.location.device != device_; }
  void copy_on_gpu(const Tensor& target, const Tensor& source);
  void cast(const Tensor& target, const Tensor& source);
  void cast_on_host(const Tensor& target, const Tensor& source);

  Gpus& gpus_;
  int device_ = Location::host;
  Gpu* gpu_ = nullptr;
};

}  // namespace ferry
