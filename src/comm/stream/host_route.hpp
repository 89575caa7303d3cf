// Without NCCL: the stream copies a call's inputs to the host, calls it, and copies the outputs
// back. The host runs the same call on those copies, so every promise about host buffers holds.
//
// A short call runs in pinned memory. A long one passes through two pinned buffers in turn, into
// and out of ordinary memory, and the stream calls the host after each.
#pragma once

#include "comm/stream/route.hpp"

namespace ferry {

class HostRoute final : public StreamRoute {
 public:
  // `await_request` returns once the stream has called again, and runs without the lock.
  HostRoute(Communicator& communicator, Lock& lock, BorrowedStream& stream,
            std::function<void(Workspace&)> await_request)
      : communicator_(communicator),
        lock_(lock),
        stream_(stream),
        await_request_(std::move(await_request)) {}

  ferry_path path() const override { return FERRY_PATH_STAGED; }
  bool is_served_at_once() const override { return false; }
  void prepare(StreamCall& call, Workspace& workspace) override;
  void queue(StreamCall& call, Workspace& workspace) override;
  void serve(StreamCall& call, Workspace& workspace) override;

 private:
  void serve_long(StreamCall& call, Workspace& workspace, std::byte* in, std::byte* out);
  void run(const StreamCall& call, std::byte* in, std::byte* out);
  void exchange_messages(const StreamCall& call, std::byte* in, std::byte* out);

  Communicator& communicator_;
  Lock& lock_;
  BorrowedStream& stream_;
  std::function<void(Workspace&)> await_request_;
  std::vector<ferry_p2p> messages_;
  std::vector<ferry_message> reports_;
};

}  // namespace ferry
