// Exact sums and dot products.
#include <ferry/exact.h>

#include "api/arguments.hpp"
#include "api/communication/streams.hpp"
#include "api/entry.hpp"
#include "comm/exact_sums.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

constexpr size_t most_exact_fields = size_t{1} << 20;

Tensor checked_reals(const Communicator& communicator, const void* data, size_t count,
                     ferry_dtype dtype, const char* name) {
  const size_t width = checked_width(dtype);
  if (dtype != FERRY_FLOAT32 && dtype != FERRY_FLOAT64)
    fail(FERRY_ERR_INVALID, "dtype is ", dtype_name(dtype), ", but must be float32 or float64");
  check_buffer(data, checked_bytes(count, width, "count"), name);
  return locate_tensor(data, count, dtype, communicator.sees_cuda());
}

void submit_exact(Communicator& communicator, const ExactCall& call, ferry_request* request) {
  refuse_stream_communicator(communicator);
  Request& posted = post_exact_sums(communicator, call);
  if (request == nullptr) return communicator.finish(posted);
  *request = handle_of(posted);
}

}  // namespace

ferry_status ferry_sum_exact(ferry_comm comm, const void* terms, size_t count, size_t fields,
                             ferry_dtype dtype, double* sums, ferry_request* request) {
  return posting(__func__, comm, request, [&](Communicator& communicator) {
    if (fields > most_exact_fields)
      fail(FERRY_ERR_INVALID, "fields is ", fields, ", but must be at most ", most_exact_fields);
    const size_t total = checked_bytes(count, fields, "count");
    submit_exact(communicator,
                 {checked_reals(communicator, terms, total, dtype, "terms"), std::nullopt,
                  checked_reals(communicator, sums, fields, FERRY_FLOAT64, "sums")},
                 request);
  });
}

ferry_status ferry_dot_exact(ferry_comm comm, const void* x, const void* y, size_t count,
                             ferry_dtype dtype, double* dot, ferry_request* request) {
  return posting(__func__, comm, request, [&](Communicator& communicator) {
    submit_exact(communicator,
                 {checked_reals(communicator, x, count, dtype, "x"),
                  checked_reals(communicator, y, count, dtype, "y"),
                  checked_reals(communicator, dot, 1, FERRY_FLOAT64, "dot")},
                 request);
  });
}
