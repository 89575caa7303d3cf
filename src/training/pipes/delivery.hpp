// Writes items into the reader's host or device memory, without the runtime or its lock.
#pragma once

#include "base/bytes.hpp"
#include "gpu/gates.hpp"
#include "store/deadline.hpp"

namespace ferry::pipes {

class Delivery {
 public:
  explicit Delivery(bool cuda_allowed) : cuda_allowed_(cuda_allowed) {}

  void* stream = nullptr;

  // False, with nothing written, if the stream's earlier work outlasts the deadline.
  bool write(void* buffer, Bytes item, const Deadline& deadline);

 private:
  bool cuda_allowed_;
  Gpus gpus_;
  Gates gates_;
};

}  // namespace ferry::pipes
