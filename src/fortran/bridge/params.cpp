// The calls of params.f90 and rnn.f90.
#include <vector>

#include "entry.hpp"
#include "per_thread.hpp"
#include "tensors.hpp"

namespace ferry::fortran {

// A type(ferry_tensor).
struct Tensor {
  void* data;
  size_t count;
  ferry_dtype dtype;
  int dims;
  size_t shape[15];
  char name[64];
  char refusal[168];  // an error, reported by a later call that has an ierr

  void append(size_t extent) {
    if (dims == std::ssize(shape)) refuse("it has more than ", dims, " dimensions");
    shape[dims++] = extent;
  }
};

namespace {

template <typename Describe>
Tensor tensor_named(Descriptor name, Describe describe) {
  Tensor tensor{};
  try {
    if (name != nullptr) string_of(name).copy(tensor.name, sizeof tensor.name - 1);
    describe(tensor);
  } catch (...) {
    describe_exception(tensor.refusal);
  }
  return tensor;
}

Tensor& tensor_at(Descriptor list, size_t index) {
  return *static_cast<Tensor*>(element_at(list, index));
}

// Like array_at.
auto vector_in(Descriptor vector) {
  return [=] { return contiguous_array_of(vector, "vector"); };
}

template <typename Copy, typename Describe>
void copy_params(const char* function, Copy copy, ferry_comm comm, Descriptor params,
                 Describe describe, int* ierr) {
  guarded(function, ierr, [&] {
    const std::span<ferry_tensor> list = tensors_in(params, "params");
    const Array vector = describe();
    check(copy(comm, list.data(), list.size(), vector.data, vector.count, vector.dtype));
  });
}

template <typename Describe>
void view_params(Descriptor params, Describe describe, int* ierr) {
  guarded("ferry_params_view", ierr, [&] {
    const std::span<ferry_tensor> list = tensors_in(params, "params");
    const Array vector = describe();
    check(ferry_params_view(list.data(), list.size(), vector.data, vector.count, vector.dtype));
    for (size_t i = 0; i < list.size(); ++i) tensor_at(params, i).data = list[i].data;
  });
}

}  // namespace

std::span<ferry_tensor> tensors_in(Descriptor list, const char* name) {
  thread_local PerThread<std::vector<ferry_tensor>> kept;
  std::vector<ferry_tensor>& tensors = *kept;
  tensors.resize(elements_of(list, name));
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& given = tensor_at(list, i);
    if (given.refusal[0] != 0) refuse(name, "(", i + 1, "): ", given.refusal);
    if (given.dims > std::ssize(given.shape)) refuse(name, "(", i + 1, ")%dims is ", given.dims);
    tensors[i] = {given.data,
                  given.count,
                  given.dtype,
                  given.dims,
                  given.dims > 0 ? given.shape : nullptr,
                  given.name[0] != 0 ? given.name : nullptr,
                  0};
  }
  return tensors;
}

FERRY_FORTRAN Tensor ferry_f_tensor_of(Descriptor array, Descriptor name) {
  return tensor_named(name, [&](Tensor& tensor) {
    const Array whole = contiguous_array_of(array, "array");
    tensor.data = whole.data;
    tensor.count = whole.count;
    tensor.dtype = whole.dtype;
    if (whole.dtype == FERRY_BYTE) tensor.append(array->elem_len);
    for (int i = 0; i < array->rank; ++i) tensor.append(extent_of(array->dim[i]));
  });
}

FERRY_FORTRAN Tensor ferry_f_tensor_at(void* data, Descriptor shape, const ferry_dtype& dtype,
                                       Descriptor name) {
  return tensor_named(name, [&](Tensor& tensor) {
    const Integers extents(shape, "shape");
    tensor.data = data;
    tensor.count = 1;
    tensor.dtype = dtype;
    for (size_t i = 0; i < extents.size(); ++i) {
      tensor.append(extents.count(i));
      tensor.count *= extents.count(i);
    }
  });
}

FERRY_FORTRAN void ferry_f_params_count(Descriptor params, size_t* count, int* ierr) {
  guarded("ferry_params_count", ierr, [&] {
    const std::span<ferry_tensor> list = tensors_in(params, "params");
    check(ferry_params_count(list.data(), list.size(), count));
  });
}

FERRY_FORTRAN void ferry_f_params_device(Descriptor params, int* device, int* ierr) {
  guarded("ferry_params_device", ierr, [&] {
    const std::span<ferry_tensor> list = tensors_in(params, "params");
    check(ferry_params_device(list.data(), list.size(), device));
  });
}

FERRY_FORTRAN void ferry_f_params_verify(const ferry_comm& comm, Descriptor params, int* ierr) {
  guarded("ferry_params_verify", ierr, [&] {
    const std::span<ferry_tensor> list = tensors_in(params, "params");
    check(ferry_params_verify(comm, list.data(), list.size()));
  });
}

FERRY_FORTRAN void ferry_f_params_to_vector(const ferry_comm& comm, Descriptor params,
                                            Descriptor vector, int* ierr) {
  copy_params("ferry_params_to_vector", ferry_params_to_vector, comm, params, vector_in(vector),
              ierr);
}

FERRY_FORTRAN void ferry_f_params_to_vector_at(const ferry_comm& comm, Descriptor params,
                                               void* vector, Descriptor count,
                                               const ferry_dtype& dtype, int* ierr) {
  copy_params("ferry_params_to_vector", ferry_params_to_vector, comm, params,
              array_at(vector, count, dtype), ierr);
}

FERRY_FORTRAN void ferry_f_params_from_vector(const ferry_comm& comm, Descriptor params,
                                              Descriptor vector, int* ierr) {
  copy_params("ferry_params_from_vector", ferry_params_from_vector, comm, params, vector_in(vector),
              ierr);
}

FERRY_FORTRAN void ferry_f_params_from_vector_at(const ferry_comm& comm, Descriptor params,
                                                 void* vector, Descriptor count,
                                                 const ferry_dtype& dtype, int* ierr) {
  copy_params("ferry_params_from_vector", ferry_params_from_vector, comm, params,
              array_at(vector, count, dtype), ierr);
}

FERRY_FORTRAN void ferry_f_params_view(Descriptor params, Descriptor vector, int* ierr) {
  view_params(params, vector_in(vector), ierr);
}

FERRY_FORTRAN void ferry_f_params_view_at(Descriptor params, void* vector, Descriptor count,
                                          const ferry_dtype& dtype, int* ierr) {
  view_params(params, array_at(vector, count, dtype), ierr);
}

FERRY_FORTRAN int ferry_f_rnn_params(const ferry_rnn* rnn, ferry_rnn_param* params, size_t capacity,
                                     size_t* n, size_t* count, int* ierr) {
  const ferry_status status = ferry_rnn_params(rnn, params, capacity, n, count);
  conclude(status, ierr);
  return status;
}

}  // namespace ferry::fortran
