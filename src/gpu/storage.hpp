// Memory on the host or a GPU, of exactly the size asked for, on a cache line's boundary.
#pragma once

#include <memory>
#include <new>

#include "gpu/gpu.hpp"
#include "gpu/tensor.hpp"

namespace ferry {

class Storage {
 public:
  Storage() = default;
  Storage(Gpus& gpus, int device, size_t count, ferry_dtype dtype)
      : tensor_{nullptr, count, dtype, {device}} {
    if (count == 0) return;
    if (device == Location::host) {
      on_host_.reset(static_cast<std::byte*>(::operator new(tensor_.bytes(), alignment)));
      tensor_.data = on_host_.get();
    } else {
      on_device_ = std::make_unique<DeviceBuffer>(gpus[device], tensor_.bytes());
      tensor_.data = on_device_->data();
    }
  }

  const Tensor& tensor() const { return tensor_; }

  bool is_lost() const { return on_device_ && on_device_->is_lost(); }

  // For memory that a peer may yet write to: it is never freed.
  void abandon() {
    [[maybe_unused]] const std::byte* host = on_host_.release();
    [[maybe_unused]] const DeviceBuffer* device = on_device_.release();
  }

 private:
  static constexpr std::align_val_t alignment{64};
  struct Delete {
    void operator()(std::byte* data) const { ::operator delete(data, alignment); }
  };

  std::unique_ptr<std::byte, Delete> on_host_;
  std::unique_ptr<DeviceBuffer> on_device_;
  Tensor tensor_;
};

}  // namespace ferry
