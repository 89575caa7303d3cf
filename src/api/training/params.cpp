// Parameters and one vector of them, and their agreement across ranks.
#include "api/training/tensors.hpp"
#include "gpu/mover.hpp"
#include "training/agreement.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

constexpr auto without_data = TensorList::Data::optional;

// The part of the vector that the parameters fill.
Tensor checked_vector(const TensorList& params, const void* vector, size_t count, ferry_dtype dtype,
                      bool cuda) {
  check_buffer(vector, checked_bytes(count, checked_width(dtype), "count"), "vector");
  const size_t needed = total_count(params.tensors());
  if (count < needed) {
    fail(FERRY_ERR_INVALID, "count is ", count, ", but params have ", needed, " elements");
  }
  return locate_tensor(vector, needed, dtype, cuda);
}

// A parameter may be a view of its own part, and is then left alone.
void check_copyable(const TensorList& params, const Tensor& vector) {
  const std::less<> before;
  Slicer parts(vector);
  for (size_t i = 0; i < params.size(); ++i) {
    const Tensor& param = params[i];
    const bool same_type = param.dtype == vector.dtype;
    if (!same_type && !(is_real(param.dtype) && is_real(vector.dtype))) {
      fail(FERRY_ERR_INVALID, params.title(i), " is ", dtype_name(param.dtype), ", but dtype is ",
           dtype_name(vector.dtype), "; only real floating-point types are converted");
    }
    const bool is_view = parts.next(param.count).data == param.data && same_type;
    if (!is_view && before(param.data, vector.data + vector.bytes()) &&
        before(vector.data, param.data + param.bytes())) {
      fail(FERRY_ERR_INVALID, params.title(i),
           " overlaps vector, but is not a view of its own part");
    }
  }
}

enum class Toward : uint8_t { vector, params };

ferry_status copy_params(const char* function, ferry_comm comm, const ferry_tensor* given, size_t n,
                         const void* vector, size_t count, ferry_dtype dtype, Toward toward) {
  return with_ranks(function, comm, [&](const Ranks& ranks) {
    const TensorList params(given, n, "params", ranks.sees_cuda());
    params.require_one_device();
    const Tensor whole = checked_vector(params, vector, count, dtype, ranks.sees_cuda());
    check_copyable(params, whole);
    OverlapCheck overlaps;
    overlaps.add(params, toward == Toward::params);
    overlaps.run();

    StreamWait stream = ranks.stream_wait();
    stream.before_touching(whole);
    for (const Tensor& param : params.tensors()) stream.before_touching(param);
    Mover mover(ranks.gpus());
    Slicer parts(whole);
    for (const Tensor& param : params.tensors()) {
      const Tensor part = parts.next(param.count);
      toward == Toward::vector ? mover.copy(part, param) : mover.copy(param, part);
    }
    mover.drain();
  });
}

}  // namespace

ferry_status ferry_params_count(const ferry_tensor* params, size_t n, size_t* count) {
  return guarded(__func__, [&] {
    const TensorList list(params, n, "params", false, without_data);
    list.require_some();
    required(count, "count") = total_count(list.tensors());
  });
}

ferry_status ferry_params_device(const ferry_tensor* params, size_t n, int* device) {
  static_assert(FERRY_DEVICE_HOST == Location::host);
  return guarded(__func__, [&] {
    required(device, "device") =
        TensorList(params, n, "params", cuda_driver_loaded()).require_one_device();
  });
}

ferry_status ferry_params_to_vector(ferry_comm comm, const ferry_tensor* params, size_t n,
                                    void* vector, size_t count, ferry_dtype dtype) {
  return copy_params(__func__, comm, params, n, vector, count, dtype, Toward::vector);
}

ferry_status ferry_params_from_vector(ferry_comm comm, const ferry_tensor* params, size_t n,
                                      const void* vector, size_t count, ferry_dtype dtype) {
  return copy_params(__func__, comm, params, n, vector, count, dtype, Toward::params);
}

ferry_status ferry_params_view(ferry_tensor* params, size_t n, void* vector, size_t count,
                               ferry_dtype dtype) {
  return guarded(__func__, [&] {
    const TensorList list(params, n, "params", false, without_data);
    list.require_some();
    Slicer parts(checked_vector(list, vector, count, dtype, false));
    list.require_type(dtype, "dtype");
    for (ferry_tensor& param : std::span(params, n)) param.data = parts.next(param.count).data;
  });
}

ferry_status ferry_params_verify(ferry_comm comm, const ferry_tensor* params, size_t n) {
  return with_ranks(__func__, comm, [&](const Ranks& ranks) {
    training::Agreement agreement;
    agreement.add_tensors("parameter",
                          TensorList(params, n, "params", false, without_data).given());
    agreement.require(ranks);
  });
}
