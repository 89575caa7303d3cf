// The thread that does the host's part of a stream communicator's calls, as ordinary blocking
// calls. It keeps their deadlines, and lets the streams drain once the communicator has failed.
//
// It makes no CUDA call for them, so it cannot be stuck behind a stream that it has to release.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "comm/stream/route.hpp"

namespace ferry {

// All of this is used without the library's lock.
class StreamServer {
 public:
  StreamServer(Communicator& communicator, Lock& lock) : communicator_(communicator), lock_(lock) {}
  ~StreamServer() { stop(); }
  StreamServer(const StreamServer&) = delete;
  StreamServer& operator=(const StreamServer&) = delete;

  void start(StreamRoute& route);
  // This one needs the library's lock.
  void take_no_more() { stopping_ = true; }
  // A call that it is running must end first, or its communicator fail.
  void stop();

  void add(std::shared_ptr<Workspace> workspace);
  // It stays as it is until the next one is taken, even if it has been served by then.
  StreamCall& take_call(Workspace& workspace);
  // Before its device work is queued.
  void submit(Workspace& workspace, StreamCall& call);

  bool has_failed() const { return failed_; }
  // Whether the host has a part to do, or the stream a call to finish, that has been queued.
  bool is_busy() const;
  bool has_graphs() const;
  // For all workspaces, now and later.
  void let_streams_drain();
  // For a route, on the server's thread.
  void await_request(Workspace& workspace);

 private:
  struct Job {
    std::shared_ptr<Workspace> workspace;
    StreamCall* call = nullptr;
  };

  void run();
  Job next_job();
  void serve(const Job& job);
  void rest();
  void inspect();
  void check_deadline(Workspace& workspace);

  Communicator& communicator_;
  Lock& lock_;
  StreamRoute* route_ = nullptr;

  mutable std::mutex mutex_;  // never held while taking the library's lock
  std::condition_variable woken_;
  std::vector<std::shared_ptr<Workspace>> workspaces_;
  std::vector<Job> submitted_;  // for a route that is served at once
  size_t next_submitted_ = 0;
  uint64_t submissions_ = 0;
  bool serving_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;

  // The thread's own.
  uint64_t submissions_seen_ = 0;
  Instant last_activity_;
  Instant next_inspection_;
  std::thread thread_;
};

}  // namespace ferry
