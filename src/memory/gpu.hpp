// Ferry's own work on one GPU: an ordered queue of copies and kernels, on a non-blocking stream
// in the primary context. Each call leaves the thread's current context as it found it, throws
// if CUDA fails, and allocates nothing once warm. Callers serialise their use of a Gpu.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "memory/chunk_pool.hpp"
#include "memory/locate.hpp"
#include "memory/packing.hpp"
#include "memory/reduce.hpp"

namespace ferry {

// A position in a Gpu's queue.
using Ticket = uint64_t;

class Gpu {
 public:
  explicit Gpu(int device);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  // Either side may be in any memory.
  void copy(std::byte* target, const std::byte* source, size_t bytes);
  // Both sides are on this GPU. Dozens of short ones become one launch.
  void copy_within(std::byte* target, const std::byte* source, size_t bytes);
  // Takes the bytes at once, through pinned buffers; neighbouring uploads become one copy.
  void upload(std::byte* target, std::span<const std::byte> bytes);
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
  std::unique_ptr<State> state_;
};

// For destructors and failures: a stream that has failed runs nothing more, so its memory may go.
void drain_quietly(Gpu& gpu) noexcept;

// The GPUs in use, each opened on first use.
class Gpus {
 public:
  Gpu& operator[](int device);

 private:
  std::vector<std::unique_ptr<Gpu>> opened_;
};

// Makes a GPU's primary context current on this thread, for UCX's sake.
class ContextScope {
 public:
  explicit ContextScope(Gpu& gpu);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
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

 private:
  Gpu& gpu_;
  std::byte* data_ = nullptr;
};

}  // namespace ferry
