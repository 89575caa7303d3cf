// A non-blocking NCCL communicator that another thread can abort.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "gpu/nccl_library.hpp"

namespace ferry::nccl {

class Communicator {
 public:
  // Starts joining, on the current GPU. `keep_waiting` is called while NCCL is not ready for more,
  // and ends the wait by throwing.
  Communicator(const UniqueId& id, int ranks, int rank, std::function<void()> keep_waiting);
  ~Communicator() { abort(); }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  static UniqueId unique_id();

  // Calls issue(library, comm), which gives NCCL's result, and returns once the work is on its
  // stream. That waits for other ranks only where NCCL has yet to connect to them.
  template <typename Issue>
  void call(Issue issue) {
    settle(inside([&] { return issue(*library(), shared_->comm); }));
  }
  void await_readiness() { settle(Result::in_progress); }

  // ---- For any thread.
  // Throws what has gone wrong in NCCL's background work.
  void check_health() const;
  // Ends its kernels. This and `close` return at once, since NCCL's own calls wait for other ranks
  // or for graphs to be destroyed.
  void abort();
  // For one whose work is all done, and that is in no graph.
  void close();
  // For one that a device reset has destroyed.
  void forget() { shared_->ended = true; }
  // Waits for what `abort` and `close` have left running in any communicator.
  static void await_endings(Duration limit);

 private:
  struct Shared {
    Comm comm = nullptr;
    std::timed_mutex inside;  // NCCL must not be aborted under a thread that is in it
    std::atomic<bool> ended = false;
  };

  template <typename Enter>
  Result inside(Enter enter) const {
    const std::lock_guard held(shared_->inside);
    if (shared_->ended) fail(FERRY_ERR_SYSTEM, "NCCL has been aborted");
    return enter();
  }
  Result state() const;
  void settle(Result result);
  void end(void (*how)(Comm));

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::function<void()> keep_waiting_;
};

}  // namespace ferry::nccl
