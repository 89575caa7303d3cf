// What makes a communicator a stream communicator: its calls are queued on a CUDA stream, and wait
// neither for the stream nor for other ranks. Every call needs the lock, and lets go of it.
#pragma once

#include "comm/stream/server.hpp"
#include "comm/stream/stream_batch.hpp"

namespace ferry {

class StreamQueue {
 public:
  // Collective. The communicator's stream is on that GPU. `trial` is a duplicate, which this may
  // end.
  StreamQueue(Communicator& communicator, Communicator& trial, Lock& lock, int device,
              const Settings& settings);
  ~StreamQueue();
  StreamQueue(const StreamQueue&) = delete;
  StreamQueue& operator=(const StreamQueue&) = delete;

  int device() const { return device_; }

  // Each gives a request if one is wanted, which ends when the stream has finished the call.
  Request* queue(void* stream, const CollectiveArguments& arguments, bool with_request);
  // As for Communicator::post.
  Request* queue(void* stream, std::span<const ferry_p2p> operations,
                 std::span<const View* const> views, bool with_request);

  // Lives as long as the graph that the latest call was captured in. Empty if it was not.
  std::weak_ptr<void> latest_graph() const {
    return latest_is_captured_ ? graph_ : std::weak_ptr<void>();
  }

  // Waits until the queued calls have finished: within their deadlines, or after a failure for
  // `limit`. Returns whether they have.
  bool finish_calls(Duration limit);
  // Once the communicator has failed. The server would notice too, but later.
  void let_streams_drain() { server_.let_streams_drain(); }
  // Afterwards a replay of any graph only spoils its outputs.
  void close();

 private:
  class Turn;

  bool open_stream(const Settings& settings);
  bool try_nccl(Communicator& trial, const Settings& settings);
  void keep_waiting();
  Workspace& workspace_for(void* stream, const std::optional<Capture>& capture);
  void queue_device_work(void* stream, bool with_request);
  Request* queue_draft(void* stream, bool with_request);

  Communicator& communicator_;
  Communicator* watched_ = &communicator_;  // whose failure ends a wait for NCCL
  Lock& lock_;
  int device_;
  std::optional<BorrowedStream> stream_;
  std::unique_ptr<StreamRoute> route_;
  StreamServer server_{communicator_, lock_};
  bool entered_ = false;  // by a thread that has let go of the lock
  bool closed_ = false;
  Instant waiting_since_;  // for NCCL

  std::shared_ptr<Workspace> queued_;
  std::pair<void*, std::thread::id> latest_stream_;  // that had a queued call
  // Of the latest capture.
  uint64_t capture_id_ = 0;
  Workspace* captured_ = nullptr;
  std::weak_ptr<void> graph_;
  void* capturing_stream_ = nullptr;
  std::optional<StreamLink> link_;
  bool latest_is_captured_ = false;

  // Of the call being queued.
  StreamCall draft_;
  StreamBatch batch_;
  size_t bytes_queued_ = 0;
};

}  // namespace ferry
