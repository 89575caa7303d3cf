// Collectives on bytes of unknown length: first the lengths, then the bytes. These block.
#pragma once

#include <vector>

#include "training/ranks.hpp"

namespace ferry::training {

// Memory from malloc for a collective to write. It is leaked while a peer may still reach it.
class Inbox {
 public:
  explicit Inbox(const Ranks& ranks) : ranks_(ranks) {}
  ~Inbox();
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  // Ends the communicator if there is no memory, since the others would wait.
  Tensor add(size_t count, ferry_dtype dtype = FERRY_BYTE);
  Tensors tensors() const { return tensors_; }
  // Makes the memory the caller's to free.
  std::vector<Tensor> take() { return std::exchange(tensors_, {}); }

 private:
  const Ranks& ranks_;
  std::vector<Tensor> tensors_;
};

// Each adds what this rank receives to `received`, which must be empty. What only the root has to
// give is empty elsewhere.
void broadcast_objects(const Ranks& ranks, Tensors objects, size_t n, int root, Inbox& received);
void scatter_objects(const Ranks& ranks, Tensors objects, int root, Inbox& received);
void gather_objects(const Ranks& ranks, const Tensor& object, int root, Inbox& received);
void all_gather_objects(const Ranks& ranks, const Tensor& object, Inbox& received);

}  // namespace ferry::training
