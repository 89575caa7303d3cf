// The parameters of a recurrent network, as PyTorch has them.
#pragma once

#include <ferry/params.h>

namespace ferry::training {

class RnnShapes {
 public:
  // `rnn` must be valid, with at least one layer. Throws INVALID if its sizes overflow.
  explicit RnnShapes(const ferry_rnn& rnn);

  size_t size() const;
  size_t count() const { return weights_ + biases_; }
  // Writes size() entries.
  void list(ferry_rnn_param* params) const;

 private:
  ferry_rnn_param describe(int layer, int direction, ferry_rnn_role role) const;

  ferry_rnn rnn_;
  size_t directions_;
  size_t rows_;
  size_t weights_, biases_;  // their elements
};

}  // namespace ferry::training
