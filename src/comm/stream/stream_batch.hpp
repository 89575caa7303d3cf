// A batch on a stream. Its views are packed into the device's scratch, and a message from this rank
// to itself is a copy. What is left are contiguous messages for a route.
#pragma once

#include "comm/stream/workspace.hpp"
#include "gpu/borrowed_stream.hpp"

namespace ferry {

class StreamBatch {
 public:
  // As for Communicator::post. Copies it all, and throws INVALID for what cannot be queued.
  void describe(std::span<const ferry_p2p> operations, std::span<const View* const> views, int rank,
                int device, StreamCall& call);
  void clear();

  // Queues what goes before the route's work, and gives the call its messages.
  void begin(BorrowedStream& stream, Workspace& workspace, StreamCall& call);
  bool has_work_afterwards() const { return !own_outputs_.empty() || !unpacking_.empty(); }
  // Queues that, and ends the call.
  void end(BorrowedStream& stream, Workspace& workspace);

 private:
  struct Entry {
    ferry_p2p message;
    size_t index;  // among the operations
    std::optional<View> view;

    bool sends() const { return message.kind == FERRY_SEND; }
    size_t bytes() const { return message.count * element_bytes(message.dtype); }
    std::byte* data() const { return static_cast<std::byte*>(message.buffer); }
  };

  void pair_own_messages();

  std::vector<Entry> entries_;
  std::vector<Entry*> own_;  // the sends to this rank, then their receives in the same order
  std::vector<Region> own_outputs_;
  std::vector<PackJob> packing_;
  std::vector<PackJob> unpacking_;
  int rank_ = 0;
};

}  // namespace ferry
