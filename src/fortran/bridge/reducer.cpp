// The calls of reducer.f90.
#include <ferry/reducer.h>

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "entry.hpp"
#include "hooks.hpp"
#include "tensors.hpp"

namespace ferry::fortran {
namespace {

struct KeptHooks {
  std::mutex mutex;
  std::map<ferry_reducer, std::unique_ptr<Hooks>> of;
};

// Never destroyed, because a reducer may be in use during exit.
KeptHooks& kept_hooks() {
  static auto& kept = *new KeptHooks;
  return kept;
}

size_t counted_from_zero(int64_t index, const char* name = "index") {
  if (index < 1) refuse(name, " is ", index, ", but Fortran's positions count from 1");
  return static_cast<size_t>(index - 1);
}

// Empty if the list is absent. `read` converts one entry.
template <typename Value, typename Read>
std::vector<Value> per_tensor(Descriptor list, const char* name, size_t tensors, Read read) {
  if (is_absent(list)) return {};
  const Integers integers(list, name);
  integers.require_size(tensors, "tensor");
  std::vector<Value> values(tensors);
  for (size_t i = 0; i < tensors; ++i) values[i] = read(integers[i]);
  return values;
}

}  // namespace

FERRY_FORTRAN void ferry_f_reducer_create(const ferry_comm& comm, Descriptor gradients,
                                          const ferry_reducer_options* options,
                                          ferry_reducer* reducer, int* ierr) {
  *reducer = nullptr;
  guarded("ferry_reducer_create", ierr, [&] {
    const std::span<ferry_tensor> list = tensors_in(gradients, "gradients");
    auto hooks = std::make_unique<Hooks>(*options);
    const ferry_reducer_options relayed = hooks->options();
    check(ferry_reducer_create(comm, list.data(), list.size(), &relayed, reducer));
    const std::lock_guard hold(kept_hooks().mutex);
    kept_hooks().of[*reducer] = std::move(hooks);
  });
}

FERRY_FORTRAN void ferry_f_reducer_destroy(ferry_reducer& reducer, int* ierr) {
  ferry_reducer before = reducer;
  conclude(destroy(ferry_reducer_destroy, reducer), ierr);
  if (reducer == before) return;
  const std::lock_guard hold(kept_hooks().mutex);
  kept_hooks().of.erase(before);
}

FERRY_FORTRAN void ferry_f_reducer_begin(const ferry_reducer& reducer, int* ierr) {
  conclude(ferry_reducer_begin(reducer), ierr);
}

FERRY_FORTRAN void ferry_f_reducer_mark_ready(const ferry_reducer& reducer, int index, int* ierr) {
  guarded("ferry_reducer_mark_ready", ierr,
          [&] { check(ferry_reducer_mark_ready(reducer, counted_from_zero(index))); });
}

FERRY_FORTRAN void ferry_f_reducer_mark_unused(const ferry_reducer& reducer, int index, int* ierr) {
  guarded("ferry_reducer_mark_unused", ierr,
          [&] { check(ferry_reducer_mark_unused(reducer, counted_from_zero(index))); });
}

FERRY_FORTRAN void ferry_f_reducer_finish(const ferry_reducer& reducer, int* ierr) {
  conclude(ferry_reducer_finish(reducer), ierr);
}

FERRY_FORTRAN bool ferry_f_reducer_was_used(const ferry_reducer& reducer, int index, int* ierr) {
  int used = 0;
  guarded("ferry_reducer_was_used", ierr,
          [&] { check(ferry_reducer_was_used(reducer, counted_from_zero(index), &used)); });
  return used != 0;
}

FERRY_FORTRAN void ferry_f_reducer_get_bucket(const ferry_reducer& reducer, int index,
                                              ferry_bucket* bucket, int* ierr) {
  guarded("ferry_reducer_get_bucket", ierr,
          [&] { check(ferry_reducer_get_bucket(reducer, counted_from_zero(index), bucket)); });
}

FERRY_FORTRAN void ferry_f_reducer_get_statistics(const ferry_reducer& reducer,
                                                  ferry_reducer_statistics* statistics, int* ierr) {
  conclude(ferry_reducer_get_statistics(reducer, statistics), ierr);
}

FERRY_FORTRAN size_t ferry_f_assign_buckets(Descriptor tensors, const size_t* limits,
                                            size_t limit_count, Descriptor sparse,
                                            Descriptor indices, size_t* members,
                                            ferry_bucket_range* ranges, int* ierr) {
  size_t bucket_count = 0;
  guarded("ferry_assign_buckets", ierr, [&] {
    const std::span<ferry_tensor> list = tensors_in(tensors, "tensors");
    const auto flags =
        per_tensor<int>(sparse, "sparse", list.size(), [](int64_t flag) { return flag != 0; });
    const auto labels = per_tensor<size_t>(indices, "indices", list.size(), [](int64_t index) {
      return counted_from_zero(index, "an entry of indices");
    });
    check(ferry_assign_buckets(list.data(), list.size(), limits, limit_count, flags.data(),
                               labels.empty() ? nullptr : labels.data(), members, ranges,
                               &bucket_count));
  });
  return bucket_count;
}

}  // namespace ferry::fortran
