// Queues Ferry's work on a stream of the application's, which may be being captured.
//
// Nothing here waits for a stream, but CUDA itself may when its queues are full. So the caller must
// not hold the library's lock, without which the host could never release the stream.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "gpu/stream_memory.hpp"

namespace ferry {

// The GPU that the stream belongs to. Throws unless that is in its primary context.
int device_of_stream(void* stream);

// Orders one stream after another, in a capture or outside one.
class StreamLink {
 public:
  explicit StreamLink(Gpu& gpu);
  ~StreamLink();
  StreamLink(const StreamLink&) = delete;
  StreamLink& operator=(const StreamLink&) = delete;

  void leave(void* stream);
  void enter(void* stream);  // after the work that was on the stream that it last left

 private:
  struct State;
  Gpu& gpu_;
  std::unique_ptr<State> state_;
};

struct Capture {
  uint64_t id = 0;
  void* graph = nullptr;
};

class BorrowedStream {
 public:
  // Loads the kernels, and waits for that.
  explicit BorrowedStream(int device);

  // Its copies and kernels go to the borrowed stream.
  Gpu& gpu() { return gpu_; }
  std::array<char, 16> uuid() const;

  // Needs a ContextScope, as all that follow do. With `pinned_buffers`, kernels make every copy,
  // since CUDA copies between host buffers synchronously.
  std::optional<Capture> turn_to(void* stream, bool pinned_buffers);
  // The stream, once all that has been gathered is on it.
  void* flushed();

  // Lets go of `owner` once the graph, and all that is made of it, is gone.
  static void tie(const Capture& capture, const std::shared_ptr<void>& owner);

  // Sets `request`, and waits until the host releases the stream or the communicator has failed.
  void call_host(StreamWords& words, uint32_t request);
  void await_at_least(std::atomic<uint64_t>& word, uint64_t value);
  void note_replay(StreamWords& words);
  // Fills the outputs with all-ones bytes if the communicator has failed.
  void guard(StreamWords& words, std::span<const std::span<std::byte>> outputs, bool ends_call);

 private:
  int device_;
  Gpu gpu_;
};

}  // namespace ferry
