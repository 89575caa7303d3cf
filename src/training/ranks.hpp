// A communicator, with what training needs from around it. Every call needs the lock.
#pragma once

#include "comm/runtime.hpp"
#include "comm/stream_wait.hpp"
#include "gpu/tensor.hpp"

namespace ferry::training {

class Ranks {
 public:
  Ranks(Runtime& runtime, Communicator& communicator)
      : engine_(runtime.engine()), communicator_(communicator) {}

  Engine& engine() const { return engine_; }
  Communicator& communicator() const { return communicator_; }
  Gpus& gpus() const { return engine_.workshop().gpus; }
  int rank() const { return communicator_.rank(); }
  size_t own() const { return static_cast<size_t>(rank()); }
  size_t size() const { return static_cast<size_t>(communicator_.size()); }
  bool sees_cuda() const { return communicator_.sees_cuda(); }

  // From this size, a collective of its own costs a tensor less than two copies would.
  size_t large_bytes() const;

  void finish(Request& request) const {
    const Channel::Turn turn(communicator_.channel());
    ferry::finish(engine_, request);
  }
  void await(Gates& gates) const { await_gates(engine_, communicator_, gates); }
  StreamWait stream_wait() const { return {engine_, communicator_}; }

  // Ends the communicator on every member, unless it has failed already.
  void end(const Failure& cause) const;
  // The same, and throws the first cause.
  [[noreturn]] void abort(const Failure& cause) const;
  // For the exception being handled, when the others are counting on this rank's part.
  [[noreturn]] void abort_for_exception() const;

 private:
  Engine& engine_;
  Communicator& communicator_;
};

}  // namespace ferry::training
