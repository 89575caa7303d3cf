// Lets the work on a communicator's stream go before Ferry's local work.
#pragma once

#include <optional>

#include "comm/communicator.hpp"
#include "comm/requests.hpp"
#include "gpu/tensor.hpp"

namespace ferry {

// Each stream is awaited once, however many buffers it may be using.
class StreamWait {
 public:
  explicit StreamWait(Communicator& communicator)
      : engine_(communicator.engine_), communicator_(communicator) {}

  // Waits, within the communicator's deadline, until they are open.
  void await(Gates& gates);

  // Returns once that work has finished with the tensor.
  void before_touching(const Tensor& tensor) {
    if (tensor.count > 0 && communicator_.sees_cuda()) await(tensor.location);
  }
  void await(const Location& location);
  // May say no for any but the last.
  bool has_awaited(const Location& location) const { return last_ == location; }

 private:
  Engine& engine_;
  Communicator& communicator_;
  std::optional<Location> last_;
  std::optional<UnpostedRequest> lender_;  // of its gates, which are pooled
};

}  // namespace ferry
