#include "base/types.hpp"

namespace ferry {

const char* dtype_name(ferry_dtype dtype) {
  static constexpr std::array names = {
      "byte",      "bool",       "int8",          "int16",       "int32",      "int64",   "uint8",
      "uint16",    "uint32",     "uint64",        "float16",     "bfloat16",   "float32", "float64",
      "complex64", "complex128", "float64_int64", "float8_e4m3", "float8_e5m2"};
  return is_dtype(dtype) ? names[static_cast<size_t>(dtype - FERRY_BYTE)] : "no type";
}

const char* op_name(ferry_op op) {
  static constexpr std::array names = {"sum", "avg",  "prod",   "min",    "max",        "band",
                                       "bor", "bxor", "minloc", "maxloc", "scaled sum", "custom"};
  const bool known = op >= FERRY_SUM && op <= custom_op;
  return known ? names[static_cast<size_t>(op - FERRY_SUM)] : "no operator";
}

}  // namespace ferry
