// The end of a stream that is in device memory. Its fragments pass through pinned host buffers.
//
//   send:     streaming, with a download running ahead of the fragments
//   receive:  storing -> uploading, until the GPU has the last bytes
#pragma once

#include "message/paths/path.hpp"

namespace ferry {

// For one peer, before everyone else gets a turn.
inline constexpr int fragments_per_turn = 8;

class StagedPath : Path {
 public:
  explicit StagedPath(const Path& shared) : Path(shared) {}

  // Returns whether the last one is out.
  bool send_fragments(Send& send);
  void stop_download(Peer& peer);
  [[gnu::noinline]] void store(Receive& receive, Bytes payload);
  void count(size_t bytes);

  bool waits_for_gpu() const { return !uploading_.empty() || downloads_ > 0; }
  bool poll() {
    return poll_gpus(uploading_, [&](Receive& receive) { transfers_.finish(receive); });
  }

 private:
  List<Receive> uploading_;
  size_t downloads_ = 0;
  bool has_warned_ = false;
};

}  // namespace ferry
