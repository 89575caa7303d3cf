// A PyTorch device on the stand-in CUDA driver, so that a PyTorch without CUDA can run the back
// end's path for GPUs. It has streams, events, views and copies, and no arithmetic.
//
// As in PyTorch's CUDA allocator, freed memory serves its stream again at once. So a missing
// recordDataPtrOnStream gives wrong data.
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "../card/support.hpp"
#include "../standin/foreign_kernels.hpp"

namespace {

using card::check;

constexpr c10::DeviceType device_type = c10::DeviceType::PrivateUse1;
c10::Device the_device() { return {device_type, 0}; }

CUcontext context() {
  thread_local CUcontext current = [] {
    CUcontext made = nullptr;
    card::use_first_gpu();
    check(cuCtxGetCurrent(&made));
    return made;
  }();
  return current;
}

// A stream's id is its handle.
c10::Stream new_stream() {
  context();
  return c10::Stream(c10::Stream::UNSAFE, the_device(),
                     reinterpret_cast<c10::StreamId>(card::make_stream()));
}

CUstream handle_of(c10::Stream stream) {
  context();
  return reinterpret_cast<CUstream>(stream.id());
}

c10::Stream& current_stream() {
  static const c10::Stream first = new_stream();
  thread_local c10::Stream current = first;
  return current;
}

class Allocator final : public c10::Allocator {
 public:
  static Allocator& instance() {
    static Allocator& only = *new Allocator;
    return only;
  }

  struct Block {
    void* data;
    std::pair<CUstream, size_t> pool;
    std::vector<CUstream> other_streams{};
  };

  c10::DataPtr allocate(size_t bytes) override {
    auto* const block =
        new Block{nullptr, {handle_of(current_stream()), std::max<size_t>(bytes, 1)}};
    const std::lock_guard held(mutex_);
    if (const auto idle = idle_.find(block->pool); idle != idle_.end()) {
      block->data = idle_.extract(idle).mapped();
    } else {
      check(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(&block->data), block->pool.second));
    }
    return {block->data, block, release, the_device()};
  }

  void copy_data(void*, const void*, size_t) const override { TORCH_CHECK(false, "not needed"); }

 private:
  static void release(void* given) {
    const std::unique_ptr<Block> block(static_cast<Block*>(given));
    context();
    for (CUstream other : block->other_streams) {
      CUevent event = nullptr;
      check(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
      check(cuEventRecord(event, other));
      check(cuStreamWaitEvent(block->pool.first, event, 0));
      check(cuEventDestroy(event));
    }
    const std::lock_guard held(instance().mutex_);
    instance().idle_.emplace(block->pool, block->data);
  }

  std::mutex mutex_;
  std::multimap<std::pair<CUstream, size_t>, void*> idle_;
};

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return device_type; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return the_device(); }
  c10::Device exchangeDevice(c10::Device) const override { return the_device(); }
  void setDevice(c10::Device) const override {}
  void uncheckedSetDevice(c10::Device) const noexcept override {}

  c10::Stream getStream(c10::Device) const override { return current_stream(); }
  c10::Stream getNewStream(c10::Device, int) const override { return new_stream(); }
  c10::Stream getStreamFromGlobalPool(c10::Device, bool) const override { return new_stream(); }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return std::exchange(current_stream(), stream);
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex,
              c10::EventFlag) const override {
    CUstream handle = handle_of(stream);
    if (*event == nullptr)
      check(cuEventCreate(reinterpret_cast<CUevent*>(event), CU_EVENT_DISABLE_TIMING));
    check(cuEventRecord(static_cast<CUevent>(*event), handle));
  }
  void block(void* event, const c10::Stream& stream) const override {
    check(cuStreamWaitEvent(handle_of(stream), static_cast<CUevent>(event), 0));
  }
  bool queryEvent(void* event) const override {
    return cuEventQuery(static_cast<CUevent>(event)) == CUDA_SUCCESS;
  }
  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    cuEventDestroy(static_cast<CUevent>(event));
  }

  void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
    static_cast<Allocator::Block*>(data.get_context())->other_streams.push_back(handle_of(stream));
  }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
};

constexpr c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);

at::Tensor empty(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout>, std::optional<at::Device>, std::optional<bool>,
                 std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &Allocator::instance(), keys,
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                         std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                         std::optional<at::Device>, std::optional<bool>) {
  return at::detail::empty_strided_generic(sizes, strides, &Allocator::instance(), keys,
                                           c10::dtype_or_default(dtype));
}

// Gives the tensor as a kernel sees it. It does not keep device memory alive, as no kernel does.
std::function<at::Tensor()> in_kernel(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return [tensor] { return tensor; };
  return [its = context(), data = tensor.data_ptr(), sizes = tensor.sizes().vec(),
          strides = tensor.strides().vec(), dtype = tensor.dtype()] {
    return at::from_blob(standin::reach_in_foreign_kernel(its, data, 1), sizes, strides, dtype);
  };
}

at::Tensor copy_from(const at::Tensor& from, const at::Tensor& to, bool /*non_blocking*/) {
  if (to.numel() == 0) return to;
  CUstream stream = handle_of(current_stream());
  // Python's tensors must not be dropped on the kernel's thread.
  const at::Tensor target = to.is_cpu() ? to.new_empty(to.sizes()) : to;
  check(standin::launch_foreign_kernel(
      stream, [source = in_kernel(from.is_cpu() ? from.clone() : from), sink = in_kernel(target)] {
        sink().copy_(source());
      }));
  if (!to.is_cpu()) return to;
  check(cuStreamSynchronize(stream));
  return to.copy_(target);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  static const Guard guard;
  c10::impl::DeviceGuardImplRegistrar(device_type, &guard);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("_copy_from", copy_from);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("view_as_real", at::native::view_as_real);
}

// Holds up the current stream for as long as *held is not 0.
extern "C" [[gnu::visibility("default")]] void standin_hold(const volatile int* held) {
  check(standin::launch_foreign_kernel(handle_of(current_stream()), [held] {
    while (*held != 0) usleep(200);
  }));
}
