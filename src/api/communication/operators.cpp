// Types, and operators made at run time. These need no running Ferry.
#include <cmath>
#include <map>

#include "api/arguments.hpp"
#include "api/entry.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

// Never destroyed, so that a call during exit still finds it.
std::map<ferry_op, double>& scales() {
  static auto& made = *new std::map<ferry_op, double>;
  return made;
}

ferry_op next_op = FERRY_FIRST_RUNTIME_VALUE;

}  // namespace

Reduction api::runtime_reduction(ferry_dtype dtype, ferry_op op) {
  Reduction reduction{dtype, op};
  if (const auto found = scales().find(op); found != scales().end()) {
    reduction = {dtype, scaled_sum, found->second};
  } else if (op < FERRY_SUM || op > FERRY_MAXLOC) {
    fail(FERRY_ERR_INVALID, "op ", op, " is not a Ferry operator, or has been destroyed");
  }
  if (!applies(reduction.op, dtype)) {
    fail(FERRY_ERR_INVALID, "op ", op_name(reduction.op), " is not defined on dtype ",
         dtype_name(dtype));
  }
  return reduction;
}

size_t ferry_dtype_size(ferry_dtype dtype) { return is_dtype(dtype) ? element_bytes(dtype) : 0; }

ferry_status ferry_op_scaled_sum(double scale, ferry_op* op) {
  return guarded(__func__, [&] {
    required(op, "op");
    if (!std::isfinite(scale)) fail(FERRY_ERR_INVALID, "scale is ", scale, ", but must be finite");
    // Values come round again only after two billion others, so a stale one is all but sure to
    // fail.
    do {
      *op = std::exchange(next_op, next_op == INT32_MAX ? FERRY_FIRST_RUNTIME_VALUE : next_op + 1);
    } while (!scales().emplace(*op, scale).second);
  });
}

ferry_status ferry_op_destroy(ferry_op op) {
  return guarded(__func__, [&] {
    if (scales().erase(op) == 0) {
      fail(FERRY_ERR_INVALID, "op ", op, " was not made at run time, or has been destroyed");
    }
  });
}
