// The device's address space. The host cannot touch it; the driver works through a twin of it.
#pragma once

#include "standin.hpp"

namespace standin {

inline constexpr size_t granularity = size_t{2} << 20;  // of cuMemCreate and cuMemMap

size_t page_bytes();

inline size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Takes the lowest free addresses, so those of freed memory come back soon, but never to the host.
class Addresses : Immovable {
 public:
  Addresses(size_t bytes, size_t alignment);
  ~Addresses();

  CUdeviceptr base() const { return base_; }
  size_t bytes() const { return bytes_; }

 private:
  CUdeviceptr base_ = 0;
  size_t bytes_;
};

bool is_device_address(CUdeviceptr address);  // allocated or not
std::byte* twin_of(CUdeviceptr address);

}  // namespace standin
