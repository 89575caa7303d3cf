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

// The bytes of one copy between a buffer and pinned memory. Several pieces let a copy overlap the
// transfer of the one before, and long ones let few calls keep the copy engine busy.
constexpr size_t staging_piece(size_t buffer_bytes) {
  return std::clamp(std::bit_ceil(buffer_bytes / 4), 256 * KiB, ChunkPool::chunk_bytes);
}

class Gpu {
 public:
  explicit Gpu(int device);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  // Starts afresh if the application has reset the device, which ends one life of its context and
  // frees all that this held. Returns whether it has. Gpus does this on every look-up.
  bool follow_reset();
  uint64_t life() const;
  bool is_alive() const;  // no reset is waiting to be followed

  // Has them loaded in the background, and says whether they are. A launch before that blocks.
  bool load_kernels();

  // Either side may be in any memory.
  void copy(std::byte* target, const std::byte* source, size_t bytes);
  // Both sides are on this GPU. Dozens of short ones become one launch.
  void copy_within(std::byte* target, const std::byte* source, size_t bytes);
  // Takes a buffer's next bytes at once, through pinned memory. A piece's copy is queued when it
  // is complete, or by a drain.
  void upload(std::span<std::byte> buffer, size_t offset, std::span<const std::byte> bytes);
  // Follows all that has been marked, but may overtake what is still being gathered.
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

  // The end of all that is queued so far.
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

// For destructors and failures: a stream that has failed runs nothing more, so its memory may go.
void drain_quietly(Gpu& gpu) noexcept;

bool primary_context_runs(int ordinal);

// The GPUs in use, each opened on first use.
class Gpus {
 public:
  Gpu& operator[](int device);
  // Starting a primary context can take seconds, so this leaves it to another thread. Returns
  // whether there is none to wait for; until then no work can have been queued on that device.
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

// While it lasts, this thread's CUDA calls cannot spoil the capture of a graph on another stream.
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

// Makes a GPU's primary context current on this thread, and exempts the thread, for UCX's sake.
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
  // To a reset that its Gpu has followed.
  bool is_lost() const { return life_ != gpu_.life(); }

 private:
  Gpu& gpu_;
  uint64_t life_;
  std::byte* data_ = nullptr;
};

}  // namespace ferry
