// A communicator, with what training needs from around it. Every call needs the lock.
#pragma once

#include <optional>

#include "comm/requests.hpp"
#include "comm/runtime.hpp"
#include "training/tensor.hpp"

namespace ferry::training {

class Ranks {
 public:
  Ranks(Runtime& runtime, Communicator& communicator)
      : engine_(runtime.engine()),
        communicator_(communicator),
        sees_cuda_(runtime.settings().cuda != CudaChoice::off && cuda_driver_loaded()) {}

  Engine& engine() const { return engine_; }
  Communicator& communicator() const { return communicator_; }
  Gpus& gpus() const { return engine_.workshop().gpus; }
  int rank() const { return communicator_.rank(); }
  size_t own() const { return static_cast<size_t>(rank()); }
  size_t size() const { return static_cast<size_t>(communicator_.size()); }
  bool sees_cuda() const { return sees_cuda_; }

  // From this size, a collective of its own costs a tensor less than two copies would.
  size_t large_bytes() const;

  void finish(Request& request) const { ferry::finish(engine_, request); }
  // Waits, within the communicator's deadline, until they are open.
  void await(Gates& gates) const;

  // Ends the communicator on every member, unless it has failed already.
  void end(const Failure& cause) const;
  // The same, and throws the first cause.
  [[noreturn]] void abort(const Failure& cause) const;
  // For the exception being handled, when the others are counting on this rank's part.
  [[noreturn]] void abort_for_exception() const;

 private:
  Engine& engine_;
  Communicator& communicator_;
  bool sees_cuda_;
};

// Lets the work on a communicator's stream go before local work.
class StreamWait {
 public:
  explicit StreamWait(const Ranks& ranks) : ranks_(ranks) {}

  // Returns once that work has finished with the tensor.
  void before_touching(const Tensor& tensor) {
    if (ranks_.sees_cuda() && tensor.count > 0) await(tensor.location);
  }

 private:
  void await(const Location& location);

  const Ranks& ranks_;
  std::optional<Draft> lender_;  // of its gates, which are pooled
};

}  // namespace ferry::training
