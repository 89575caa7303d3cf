// Ferry's own work on one GPU: an ordered queue of copies and kernels, on a non-blocking stream
// in the primary context. Each call leaves the thread's current context as it found it, throws
// if CUDA fails, and allocates nothing once warm. Callers serialise their use of a Gpu.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/shield.hpp"
#include "gpu/chunk_pool.hpp"
#include "gpu/locate.hpp"
#include "memory/packing.hpp"
#include "memory/reduce.hpp"

namespace ferry {

// A position in a Gpu's queue.
using Ticket = uint64_t;

// The size of one copy between a device buffer and pinned memory. A buffer is cut into several
// pieces so that copying overlaps sending, and the pieces are long so that few driver calls are
// needed.
constexpr size_t staging_piece(size_t buffer_bytes) {
  return std::clamp(std::bit_ceil(buffer_bytes / 4), 256 * KiB, ChunkPool::chunk_bytes);
}

class Gpu {
 public:
  explicit Gpu(int device);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  // Rebuilds this object if the application has reset the device, which frees everything that it
  // held. Returns whether there was a reset. Gpus calls this on every look-up.
  bool follow_reset();
  uint64_t life() const;
  bool is_alive() const;  // false from a reset until follow_reset

  int device() const { return device_; }
  // From now on, work is queued on that stream. It then has no tickets, and `drain` does not wait.
  void borrow(void* stream);
  void stop_borrowing();
  void* own_stream() const;

  // Starts loading the kernels in the background, and returns whether they are loaded. A launch
  // before then blocks.
  bool load_kernels();

  // Either side may be in any memory.
  void copy(std::byte* target, const std::byte* source, size_t bytes);
  // Both sides are on this GPU. Dozens of short ones become one launch.
  void copy_within(std::byte* target, const std::byte* source, size_t bytes);
  // Copies the next bytes of a device buffer into pinned memory. The copy to the device is queued
  // once a piece is complete, or by `drain`.
  void upload(std::span<std::byte> buffer, size_t offset, std::span<const std::byte> bytes);
  // Runs after all work up to the last mark, but may overtake copies that are still being batched.
  Ticket download(std::byte* pinned, std::span<const std::byte> bytes);

  // Which of a reduction's buffers are not on this GPU, and pass through temporary ones.
  struct Foreign {
    bool target = false, left = false, right = false;
  };
  // As in memory/reduce.hpp.
  void reduce(const Reduction& reduction, Target target, Source left, Source right, size_t count,
              Foreign foreign);
  void convert(const Reduction& reduction, Target target, Source source, size_t count,
               Foreign foreign);
  void fill_identity(const Reduction& reduction, std::byte* target, size_t count, Foreign foreign);

  // On this GPU's memory, in one launch unless there are dozens.
  void run_pack_jobs(std::span<const PackJob> jobs, Direction direction);

  // Returns a ticket for all the work that has been queued so far.
  Ticket mark();
  bool reached(Ticket ticket);
  void drain();

  // The pinned buffers that Downloads share.
  ChunkPool& download_pool();

  struct State;
  State& state() { return *state_; }

 private:
  int device_;
  std::unique_ptr<State> state_;
};

// Drains and ignores errors, for destructors and failures. A stream that has failed runs nothing
// more, so its memory may be freed.
void drain_quietly(Gpu& gpu) noexcept;

bool primary_context_runs(int ordinal);

// The GPUs in use, each opened on first use.
class Gpus {
 public:
  Gpu& operator[](int device);
  // Opens the device on another thread, because starting a primary context can take seconds.
  // Returns true if there is nothing to wait for. Until then, no work can have been queued on that
  // device.
  bool prepare(int device) { return is_open(device) || open_or_start(device); }
  // For polling after prepare: whether operator[] would return, or throw, at once.
  bool is_prepared(int device) const;
  // Whether a device was reset after this had opened it.
  bool any_was_reset();

 private:
  bool is_open(int device) const {
    const auto index = static_cast<size_t>(device);
    return index < opened_.size() && opened_[index];
  }
  bool open_or_start(int device);

  std::vector<std::unique_ptr<Gpu>> opened_;
  std::map<int, std::future<std::unique_ptr<Gpu>>> starting_;
  bool any_was_reset_ = false;
};

// While one exists, this thread's CUDA calls cannot invalidate a graph capture on another stream.
class CaptureExemption {
 public:
  CaptureExemption() noexcept;
  ~CaptureExemption();
  CaptureExemption(const CaptureExemption&) = delete;
  CaptureExemption& operator=(const CaptureExemption&) = delete;

 private:
  Shield shield_;  // every use of the driver is inside one of these
  std::optional<int> earlier_mode_;
};

// Makes a GPU's primary context current, with a CaptureExemption, for UCX's calls to CUDA.
class ContextScope {
 public:
  explicit ContextScope(Gpu& gpu);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  CaptureExemption exemption_;
  bool pushed_;
};

// Plain device memory, freed without waiting on the application's streams where CUDA allows.
class DeviceBuffer {
 public:
  DeviceBuffer(Gpu& gpu, size_t bytes);
  ~DeviceBuffer();
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;

  std::byte* data() const { return data_; }
  // Whether a device reset, which its Gpu has noticed, has freed the memory.
  bool is_lost() const { return life_ != gpu_.life(); }

 private:
  Gpu& gpu_;
  uint64_t life_;
  std::byte* data_ = nullptr;
};

}  // namespace ferry
