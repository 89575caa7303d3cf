// Lets the work on a communicator's stream go before Ferry's local work.
#pragma once

#include <optional>

#include "comm/communicator.hpp"
#include "comm/requests.hpp"
#include "memory/tensor.hpp"

namespace ferry {

// Waits, within the communicator's deadline, until they are open.
void await_gates(Engine& engine, Communicator& communicator, Gates& gates);

// Each stream is awaited once, however many buffers it may be using.
class StreamWait {
 public:
  StreamWait(Engine& engine, Communicator& communicator, bool sees_cuda)
      : engine_(engine), communicator_(communicator), sees_cuda_(sees_cuda) {}

  // Returns once that work has finished with the tensor.
  void before_touching(const Tensor& tensor) {
    if (sees_cuda_ && tensor.count > 0) await(tensor.location);
  }
  void await(const Location& location);
  // May say no for any but the last.
  bool has_awaited(const Location& location) const { return last_ == location; }

 private:
  Engine& engine_;
  Communicator& communicator_;
  bool sees_cuda_;
  std::optional<Location> last_;
  std::optional<Draft> lender_;  // of its gates, which are pooled
};

}  // namespace ferry
