// A communicator, as training uses it. Every call needs the lock.
#pragma once

#include "comm/stream_wait.hpp"
#include "gpu/tensor.hpp"

namespace ferry::training {

class Ranks {
 public:
  explicit Ranks(Communicator& communicator) : communicator_(communicator) {}

  Communicator& communicator() const { return communicator_; }
  Gpus& gpus() const { return communicator_.gpus(); }
  int rank() const { return communicator_.rank(); }
  size_t own() const { return static_cast<size_t>(rank()); }
  size_t size() const { return static_cast<size_t>(communicator_.size()); }
  bool sees_cuda() const { return communicator_.sees_cuda(); }

  // From this size, a collective of its own costs a tensor less than two copies would.
  size_t large_bytes() const;

  void finish(Request& request) const { communicator_.finish(request); }
  StreamWait stream_wait() const { return StreamWait(communicator_); }

  // Ends the communicator on every member, and throws its first failure.
  [[noreturn]] void abort(const Failure& cause) const;
  // For the exception being handled, when the others are counting on this rank's part.
  [[noreturn]] void abort_for_exception() const;

 private:
  Communicator& communicator_;
};

}  // namespace ferry::training
