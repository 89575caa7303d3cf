// The memory that a benchmark moves, and what happens to it around each call.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "../device.hpp"
#include "options.hpp"

namespace bench {

using tools::Allocation;
using tools::Device;

// Where a rank's buffers come from.
struct Source {
  Memory memory = Memory::host;
  const Device* device = nullptr;  // for Memory::device
  // Device buffers have pinned twins on the host, for an MPI that cannot take device memory.
  bool staged = false;
};

class Buffer {
 public:
  Buffer() = default;
  Buffer(size_t bytes, const Source& source);

  std::byte* data() const { return memory_.get(); }
  std::byte* twin() const { return twin_.get(); }
  const Device* device() const { return device_; }

  void fill(unsigned char value, size_t bytes) const {
    if (device_) return device_->fill(data(), value, bytes);
    std::memset(data(), value, bytes);
  }
  void write(std::span<const std::byte> from) const;
  void read(std::span<std::byte> to) const;

 private:
  void copy(std::byte* to, const std::byte* from, size_t bytes) const;

  const Device* device_ = nullptr;
  Allocation memory_, twin_;
};

struct Buffers {
  Buffer input, output;
};

// Bytes from this value to 3 above it make normal numbers of every type; subnormals are slow.
inline constexpr unsigned char ordinary_byte = 0x3c;

// What is done around each call, as an application would.
struct Handling {
  bool rewrite_input = false;
  bool read_output = false;  // of host memory
};

// One library's view of the buffers. Both libraries' timed loops run this same inline code.
class Operands {
 public:
  Operands(const Buffers& buffers, Handling handling, bool uses_twins)
      : buffers_(buffers), handling_(handling), staged_(uses_twins && buffers.input.twin()) {}

  std::byte* in() const { return staged_ ? buffers_.input.twin() : buffers_.input.data(); }
  std::byte* out() const { return staged_ ? buffers_.output.twin() : buffers_.output.data(); }
  const Device* device() const { return buffers_.input.device(); }

  // Before a call reads this much input.
  void produce(size_t bytes, int call) const {
    if (bytes == 0) return;
    if (handling_.rewrite_input)
      buffers_.input.fill(static_cast<unsigned char>(ordinary_byte + (call & 3)), bytes);
    if (staged_) device()->copy(in(), buffers_.input.data(), bytes);
  }

  // Around a call that reads and writes this much input.
  template <typename Function>
  void update(size_t bytes, Function call) const {
    if (staged_) device()->copy(in(), buffers_.input.data(), bytes);
    call();
    if (staged_) device()->copy(buffers_.input.data(), in(), bytes);
  }

  // After a call has written this much output.
  void consume(size_t bytes) const {
    if (staged_) device()->copy(buffers_.output.data(), out(), bytes);
    if (handling_.read_output) touch_cache_lines(out(), bytes);
  }

 private:
  // One load from each line brings it to this core, at little cost besides.
  static void touch_cache_lines(const volatile std::byte* data, size_t bytes) {
    constexpr size_t line = 64;
    for (size_t at = 0; at < bytes; at += line) {
      [[maybe_unused]] const std::byte loaded = data[at];
    }
  }

  const Buffers& buffers_;
  Handling handling_;
  bool staged_;
};

}  // namespace bench
