// The parameters of a recurrent network.
#include "training/rnn.hpp"

#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "api/sized_struct.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

ferry_rnn checked_rnn(const ferry_rnn* given) {
  if (raw(understood(given, "rnn", "ferry_rnn").mode) > FERRY_RNN_GRU) {
    fail(FERRY_ERR_INVALID, "rnn->mode ", static_cast<int>(raw(given->mode)),
         " is not a ferry_rnn_mode");
  }
  ferry_rnn rnn = *given;
  if (rnn.layers < 0)
    fail(FERRY_ERR_INVALID, "rnn->layers is ", rnn.layers, ", but must be 0 or more");
  if (rnn.input_size == 0) fail(FERRY_ERR_INVALID, "rnn->input_size is 0");
  if (rnn.hidden_size == 0) fail(FERRY_ERR_INVALID, "rnn->hidden_size is 0");
  rnn.layers = std::max(rnn.layers, 1);
  return rnn;
}

}  // namespace

ferry_status ferry_rnn_params(const ferry_rnn* rnn, ferry_rnn_param* params, size_t capacity,
                              size_t* n, size_t* count) {
  return guarded(__func__, [&] {
    const training::RnnShapes shapes(checked_rnn(rnn));
    if (params != nullptr && capacity < shapes.size()) {
      fail(FERRY_ERR_INVALID, "capacity is ", capacity, ", but rnn has ", shapes.size(),
           " parameters");
    }
    if (params != nullptr) shapes.list(params);
    if (n != nullptr) *n = shapes.size();
    if (count != nullptr) *count = shapes.count();
  });
}
