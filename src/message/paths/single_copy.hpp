// On one node, a payload can go straight from the sender's buffer to the receiver's: through a
// mapping if the other side's buffer came from ferry_alloc, or else by the kernel.
//
// The receiver reads a first share while the sender writes the rest. If the kernel refuses either,
// the whole payload is streamed instead, and that pair does not try again.
//
//   send:     announced -WriteRequest-> writing -Release-> writing_last
//             writing -written-> announced;  either -refused-> write_refused, until a StreamRequest
//   receive:  reading_while_written -WriteResult-> reading
//             reading_while_written -read-> awaiting_write;  -refused-> read_refused
#pragma once

#include "message/paths/stream.hpp"

namespace ferry {

inline RemoteBuffer remote_buffer_of(const Transfer& transfer, size_t bytes) {
  return {reinterpret_cast<uint64_t>(transfer.data),
          Heap::of_this_process().find(transfer.data, bytes)};
}

class SingleCopyPath : Path {
 public:
  SingleCopyPath(const Path& shared, StreamPath& stream) : Path(shared), stream_(stream) {}

  void start(Receive& receive, const Announcement& sender, size_t read_bytes);
  void read_some(Receive& receive);
  void on_write_result(Receive& receive, const WriteResult& result);

  static void on_write_request(Send& send, const WriteRequest& request, Bytes buffer);
  void write_some(Send& send);
  // Also ends an announced send on any other path.
  void on_release(Send& send, const Release& release);

 private:
  StreamPath& stream_;
};

}  // namespace ferry
