#include "device.hpp"

#include <stdexcept>

#include "config.h"

#ifdef FERRY_HAVE_CUDA

#include <cuda.h>
#include <dlfcn.h>
#include <ferry/placement.h>

#include <array>

namespace tools {
namespace {

// Every function below has had the same signature since this version.
constexpr int driver_abi = 12000;

void* load_driver() {
  // Never closed: UCX and Ferry share the driver.
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) throw std::runtime_error(std::string("no CUDA driver: ") + dlerror());
  return library;
}

void* find_function(const char* name) {
  static const auto get_address =
      reinterpret_cast<decltype(&cuGetProcAddress)>(dlsym(load_driver(), "cuGetProcAddress_v2"));
  if (!get_address) throw std::runtime_error("the CUDA driver is older than 12.0");
  void* address = nullptr;
  CUdriverProcAddressQueryResult found{};
  get_address(name, &address, driver_abi, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found);
  if (!address) throw std::runtime_error(std::string("the CUDA driver lacks ") + name);
  return address;
}

[[noreturn]] void fail(const char* function, CUresult result) {
  const char* name = nullptr;
  reinterpret_cast<decltype(&cuGetErrorName)>(find_function("cuGetErrorName"))(result, &name);
  throw std::runtime_error(std::string("CUDA: ") + function + " failed with " +
                           (name ? name : "an error"));
}

// A driver function that throws when it fails.
template <typename Signature>
struct Function {
  explicit Function(const char* function_name)
      : name(function_name), unchecked(reinterpret_cast<Signature*>(find_function(name))) {}

  template <typename... Arguments>
  void operator()(Arguments... arguments) const {
    if (const CUresult result = unchecked(arguments...)) fail(name, result);
  }

  const char* name;
  Signature* unchecked;
};

struct Driver {
  Function<decltype(cuDeviceGet)> get_device{"cuDeviceGet"};
  Function<decltype(cuDeviceGetName)> device_name{"cuDeviceGetName"};
  Function<decltype(cuMemAlloc)> allocate{"cuMemAlloc"};
  Function<decltype(cuMemAllocManaged)> allocate_managed{"cuMemAllocManaged"};
  Function<decltype(cuMemAllocAsync)> allocate_pooled{"cuMemAllocAsync"};
  Function<decltype(cuMemGetAllocationGranularity)> granularity{"cuMemGetAllocationGranularity"};
  Function<decltype(cuMemAddressReserve)> reserve{"cuMemAddressReserve"};
  Function<decltype(cuMemAddressFree)> unreserve{"cuMemAddressFree"};
  Function<decltype(cuMemCreate)> create_chunk{"cuMemCreate"};
  Function<decltype(cuMemRelease)> release_chunk{"cuMemRelease"};
  Function<decltype(cuMemMap)> map{"cuMemMap"};
  Function<decltype(cuMemUnmap)> unmap{"cuMemUnmap"};
  Function<decltype(cuMemSetAccess)> set_access{"cuMemSetAccess"};
  Function<decltype(cuMemFree)> release{"cuMemFree"};
  Function<decltype(cuMemHostAlloc)> allocate_pinned{"cuMemHostAlloc"};
  Function<decltype(cuMemFreeHost)> release_pinned{"cuMemFreeHost"};
  Function<decltype(cuMemsetD8Async)> fill{"cuMemsetD8Async"};
  Function<decltype(cuMemcpyAsync)> copy{"cuMemcpyAsync"};
  Function<decltype(cuStreamSynchronize)> synchronize{"cuStreamSynchronize"};
  Function<decltype(cuStreamCreate)> create_stream{"cuStreamCreate"};
  Function<decltype(cuStreamDestroy)> destroy_stream{"cuStreamDestroy"};
  Function<decltype(cuStreamBeginCapture)> begin_capture{"cuStreamBeginCapture"};
  Function<decltype(cuStreamEndCapture)> end_capture{"cuStreamEndCapture"};
  Function<decltype(cuGraphInstantiateWithFlags)> instantiate{"cuGraphInstantiateWithFlags"};
  Function<decltype(cuGraphLaunch)> launch{"cuGraphLaunch"};
  Function<decltype(cuGraphDestroy)> destroy_graph{"cuGraphDestroy"};
  Function<decltype(cuGraphExecDestroy)> destroy_executable{"cuGraphExecDestroy"};
};

CUdeviceptr address_of(const std::byte* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

class CudaDevice final : public Device {
 public:
  CudaDevice() {
    int ordinal = 0;
    if (ferry_use_gpu(&ordinal) != FERRY_OK) throw std::runtime_error(ferry_last_error());
    driver_.get_device(&device_, ordinal);
  }

  std::string name() const override {
    std::array<char, 256> text{};
    driver_.device_name(text.data(), static_cast<int>(text.size() - 1), device_);
    return text.data();
  }

  Allocation allocate(size_t bytes, DeviceMemory memory) const override {
    if (memory == DeviceMemory::mapped) return map(bytes);
    CUdeviceptr address = 0;
    if (memory == DeviceMemory::plain) {
      driver_.allocate(&address, bytes);
    } else if (memory == DeviceMemory::managed) {
      driver_.allocate_managed(&address, bytes, unsigned{CU_MEM_ATTACH_GLOBAL});
    } else {
      driver_.allocate_pooled(&address, bytes, nullptr);
      driver_.synchronize(nullptr);
    }
    return {reinterpret_cast<std::byte*>(address),
            [this](std::byte* pointer) { driver_.release.unchecked(address_of(pointer)); }};
  }

  Allocation allocate_pinned(size_t bytes) const override {
    void* pointer = nullptr;
    driver_.allocate_pinned(&pointer, bytes, 0U);
    return {static_cast<std::byte*>(pointer), driver_.release_pinned.unchecked};
  }

  void fill(std::byte* to, unsigned char value, size_t bytes) const override {
    if (bytes == 0) return;
    driver_.fill(address_of(to), value, bytes, nullptr);
    driver_.synchronize(nullptr);
  }

  void copy(std::byte* to, const std::byte* from, size_t bytes) const override {
    if (bytes == 0) return;
    driver_.copy(address_of(to), address_of(from), bytes, nullptr);
    driver_.synchronize(nullptr);
  }

  std::shared_ptr<void> make_stream() const override {
    CUstream stream = nullptr;
    driver_.create_stream(&stream, unsigned{CU_STREAM_NON_BLOCKING});
    return std::shared_ptr<CUstream_st>(stream, driver_.destroy_stream.unchecked);
  }

  void queue_copy(std::byte* to, const std::byte* from, size_t bytes, void* stream) const override {
    driver_.copy(address_of(to), address_of(from), bytes, static_cast<CUstream>(stream));
  }

  void synchronize(void* stream) const override {
    driver_.synchronize(static_cast<CUstream>(stream));
  }

  std::function<void()> capture(void* stream, const std::function<void()>& work) const override {
    auto* const handle = static_cast<CUstream>(stream);
    driver_.begin_capture(handle, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    work();
    CUgraph graph = nullptr;
    driver_.end_capture(handle, &graph);
    const std::shared_ptr<CUgraph_st> kept_graph(graph, driver_.destroy_graph.unchecked);
    CUgraphExec executable = nullptr;
    driver_.instantiate(&executable, graph, 0ULL);
    const std::shared_ptr<CUgraphExec_st> kept(executable, driver_.destroy_executable.unchecked);
    return [this, kept, handle] { driver_.launch(kept.get(), handle); };
  }

 private:
  Allocation map(size_t wanted) const {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device_};
    size_t granule = 0;
    driver_.granularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    const size_t bytes = (wanted + granule - 1) / granule * granule;
    CUdeviceptr address = 0;
    driver_.reserve(&address, bytes, size_t{0}, CUdeviceptr{0}, 0ULL);
    Allocation mapped(reinterpret_cast<std::byte*>(address), [=, this](std::byte*) {
      driver_.unmap.unchecked(address, bytes);
      driver_.unreserve.unchecked(address, bytes);
    });
    CUmemGenericAllocationHandle chunk = 0;
    driver_.create_chunk(&chunk, bytes, &properties, 0ULL);
    driver_.map(address, bytes, size_t{0}, chunk, 0ULL);
    driver_.release_chunk(chunk);
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    driver_.set_access(address, bytes, &access, size_t{1});
    return mapped;
  }

  Driver driver_;
  CUdevice device_ = 0;
};

}  // namespace

std::unique_ptr<Device> open_device() { return std::make_unique<CudaDevice>(); }

}  // namespace tools

#else

std::unique_ptr<tools::Device> tools::open_device() {
  throw std::runtime_error("this Ferry was built without CUDA");
}

#endif
