// A GPU, through a CUDA driver that is loaded at run time.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace tools {

using Allocation = std::shared_ptr<std::byte>;

enum class DeviceMemory { plain, managed, pooled, mapped };

// Unless a call names a stream, its work is complete when it returns: MPI knows nothing of streams.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  // Both must be released before the device is.
  virtual Allocation allocate(size_t bytes, DeviceMemory memory) const = 0;
  virtual Allocation allocate_pinned(size_t bytes) const = 0;

  virtual void fill(std::byte* to, unsigned char value, size_t bytes) const = 0;
  // Either side may be host memory.
  virtual void copy(std::byte* to, const std::byte* from, size_t bytes) const = 0;

  // Its pointer is the CUDA stream.
  virtual std::shared_ptr<void> make_stream() const = 0;
  virtual void queue_copy(std::byte* to, const std::byte* from, size_t bytes,
                          void* stream) const = 0;
  virtual void synchronize(void* stream) const = 0;
  // Gives a function that launches the work as a graph on that stream.
  virtual std::function<void()> capture(void* stream, const std::function<void()>& work) const = 0;
};

// Makes the GPU that Ferry has chosen for this rank current.
std::unique_ptr<Device> open_device();

}  // namespace tools
