// Memory for work that is queued on the application's streams, or captured in its graphs.
//
// Freeing such memory may wait for the whole device, and a graph lets go of it on a thread that
// must not call CUDA. So it comes from a pool that lasts as long as the process.
#pragma once

#include <atomic>
#include <vector>

#include "gpu/gpu.hpp"

namespace ferry {

// How a stream and the host signal each other. Replays of a graph reuse them with the same values.
struct StreamWords {
  // From now on the streams wait for nothing, and their outputs are spoiled.
  void fail() {
    failed = 1;
    checked = uint64_t{1} << 62;
  }
  void note_checked(uint64_t calls) {
    checked = calls;
    if (failed != 0) fail();  // or a failure that came meanwhile would be undone
  }

  // The stream waits for either of these two, which it reads as one word. It resets only the first.
  alignas(8) std::atomic<uint32_t> released;
  std::atomic<uint32_t> failed;
  std::atomic<uint64_t> checked;  // how many calls the ranks have compared

  // The stream writes these.
  alignas(64) std::atomic<uint32_t> request;  // which call it has come to; the host resets it
  std::atomic<uint32_t> replaying;            // from a captured call's start to its end
  std::atomic<uint64_t> finished;             // counts calls
};

class StreamMemory {
 public:
  explicit StreamMemory(Gpu& gpu);
  // Only once no stream will use it again. Calls no CUDA function.
  ~StreamMemory();
  StreamMemory(const StreamMemory&) = delete;
  StreamMemory& operator=(const StreamMemory&) = delete;

  StreamWords& words() const { return *words_; }
  // Each gives at least that many bytes, and the same ones again unless it has to grow. What was
  // given before stays valid. Pinned memory stays readable even after a device reset.
  std::byte* pinned(Gpu& gpu, size_t bytes) { return grown(gpu, pinned_, false, bytes); }
  std::byte* on_device(Gpu& gpu, size_t bytes) { return grown(gpu, on_device_, true, bytes); }
  // For memory that a stream or a peer may still reach: it never goes back to the pool.
  void abandon() { abandoned_ = true; }

  struct Block {
    std::byte* data = nullptr;
    size_t bytes = 0;
    bool on_device = false;
    uint64_t life = 0;  // of its context
  };

 private:
  std::byte* grown(Gpu& gpu, Block& latest, bool on_device, size_t bytes);

  std::vector<Block> blocks_;
  Block pinned_;
  Block on_device_;
  StreamWords* words_ = nullptr;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace ferry
