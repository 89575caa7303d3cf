#include "training/rnn.hpp"

#include <array>
#include <cstdio>

#include "base/error.hpp"

namespace ferry::training {
namespace {

constexpr std::array<size_t, 4> gates_by_mode = {1, 1, 4, 3};
constexpr std::array role_names = {"weight_ih", "weight_hh", "bias_ih", "bias_hh"};

// Far enough from overflow that a few such products can be added.
size_t bounded_product(size_t a, size_t b) {
  size_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > SIZE_MAX / 8) {
    fail(FERRY_ERR_INVALID, "rnn is too large for any buffer (was a size negative?)");
  }
  return product;
}

}  // namespace

RnnShapes::RnnShapes(const ferry_rnn& rnn)
    : rnn_(rnn),
      directions_(rnn.bidirectional != 0 ? 2 : 1),
      rows_(bounded_product(gates_by_mode.at(rnn.mode), rnn.hidden_size)) {
  const auto layers = static_cast<size_t>(rnn.layers);
  const size_t all_rows = bounded_product(rows_, directions_);
  const size_t hidden_columns =
      bounded_product(rnn.hidden_size, layers + (layers - 1) * directions_);
  weights_ = bounded_product(all_rows, rnn.input_size) + bounded_product(all_rows, hidden_columns);
  biases_ = bounded_product(all_rows, 2 * layers);
}

size_t RnnShapes::size() const {
  return static_cast<size_t>(rnn_.layers) * directions_ * role_names.size();
}

ferry_rnn_param RnnShapes::describe(int layer, int direction, ferry_rnn_role role) const {
  ferry_rnn_param param{.name = {},
                        .role = role,
                        .layer = layer,
                        .direction = direction,
                        .dims = role <= FERRY_RNN_WEIGHT_HH ? 2 : 1,
                        .shape = {rows_, 1},
                        .count = 0,
                        .offset = 0,
                        .reserved = {}};
  (void)std::snprintf(param.name, sizeof param.name, "%.9s_l%d%s", role_names.at(role), layer,
                      direction == 0 ? "" : "_reverse");
  if (role == FERRY_RNN_WEIGHT_HH) param.shape[1] = rnn_.hidden_size;
  if (role == FERRY_RNN_WEIGHT_IH) {
    param.shape[1] = layer == 0 ? rnn_.input_size : directions_ * rnn_.hidden_size;
  }
  param.count = param.shape[0] * param.shape[1];
  return param;
}

void RnnShapes::list(ferry_rnn_param* params) const {
  size_t next = 0;
  size_t next_apart = weights_;
  for (size_t i = 0; i < size(); ++i) {
    const size_t cell = i / role_names.size();
    ferry_rnn_param& param = params[i] =
        describe(static_cast<int>(cell / directions_), static_cast<int>(cell % directions_),
                 static_cast<ferry_rnn_role>(i % role_names.size()));
    size_t& offset = rnn_.matrices_first != 0 && param.dims == 1 ? next_apart : next;
    param.offset = offset;
    offset += param.count;
  }
}

}  // namespace ferry::training
