// Types, and operators made at run time. These need no running Ferry.
#include <cmath>
#include <map>
#include <variant>

#include "api/arguments.hpp"
#include "api/entry.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

// A scale, or a function of the caller's.
using Operator = std::variant<double, CustomOperator>;

// Never destroyed, so that a call during exit still finds it.
std::map<ferry_op, Operator>& operators() {
  static auto& made = *new std::map<ferry_op, Operator>;
  return made;
}

template <typename Kind>
const Kind* find_operator(ferry_op op) {
  const auto found = operators().find(op);
  return found != operators().end() ? std::get_if<Kind>(&found->second) : nullptr;
}

// Values come round again only after two billion others, so a stale one is all but sure to fail.
ferry_op add_operator(const Operator& made) {
  static ferry_op next = FERRY_FIRST_RUNTIME_VALUE;
  for (;;) {
    const ferry_op op =
        std::exchange(next, next == INT32_MAX ? FERRY_FIRST_RUNTIME_VALUE : next + 1);
    if (operators().emplace(op, made).second) return op;
  }
}

}  // namespace

const CustomOperator* api::find_custom_operator(ferry_op op) {
  return find_operator<CustomOperator>(op);
}

Reduction api::runtime_reduction(ferry_dtype dtype, ferry_op op) {
  Reduction reduction{dtype, op};
  if (const auto* scale = find_operator<double>(op)) {
    reduction = {dtype, scaled_sum, *scale};
  } else if (find_custom_operator(op) != nullptr) {
    fail(FERRY_ERR_UNSUPPORTED,
         "op is from ferry_op_create, which only the collectives of <ferry.h> take");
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
    *op = add_operator(scale);
  });
}

ferry_status ferry_op_create(ferry_combine combine, size_t element_bytes, void* context,
                             ferry_op* op) {
  constexpr size_t largest = 1024 * MiB;
  return guarded(__func__, [&] {
    required(op, "op");
    if (combine == nullptr) fail(FERRY_ERR_INVALID, "combine is NULL");
    if (element_bytes == 0 || element_bytes > largest)
      fail(FERRY_ERR_INVALID, "element_bytes is ", element_bytes, ", but must be 1 to ", largest);
    *op = add_operator(CustomOperator{combine, context, element_bytes});
  });
}

ferry_status ferry_op_destroy(ferry_op op) {
  return guarded(__func__, [&] {
    if (operators().erase(op) == 0) {
      fail(FERRY_ERR_INVALID, "op ", op, " was not made at run time, or has been destroyed");
    }
  });
}
