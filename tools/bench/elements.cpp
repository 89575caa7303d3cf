#include "elements.hpp"

#include <map>

#include "errors.hpp"
#include "text.hpp"

namespace bench {
namespace {

template <typename Entry>
const Entry& find(const std::vector<Entry>& entries, const char* option, const std::string& name) {
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (simplified(name) == simplified(entry.name)) return entry;
    names.emplace_back(entry.name);
  }
  throw UsageError(
      format("%s: '%s' is not one of %s", option, name.c_str(), join(names, ", ").c_str()));
}

}  // namespace

const Type& find_type(const char* option, const std::string& name) {
  static const std::vector<Type> types = {
      {"byte", FERRY_BYTE, MPI_BYTE},
      {"bool", FERRY_BOOL, MPI_DATATYPE_NULL},
      {"int8", FERRY_INT8, MPI_INT8_T},
      {"int16", FERRY_INT16, MPI_INT16_T},
      {"int32", FERRY_INT32, MPI_INT32_T},
      {"int64", FERRY_INT64, MPI_INT64_T},
      {"uint8", FERRY_UINT8, MPI_UINT8_T},
      {"uint16", FERRY_UINT16, MPI_UINT16_T},
      {"uint32", FERRY_UINT32, MPI_UINT32_T},
      {"uint64", FERRY_UINT64, MPI_UINT64_T},
      {"float16", FERRY_FLOAT16, MPI_DATATYPE_NULL},
      {"bfloat16", FERRY_BFLOAT16, MPI_DATATYPE_NULL},
      {"float32", FERRY_FLOAT32, MPI_FLOAT},
      {"float64", FERRY_FLOAT64, MPI_DOUBLE},
      {"complex64", FERRY_COMPLEX64, MPI_C_FLOAT_COMPLEX},
      {"complex128", FERRY_COMPLEX128, MPI_C_DOUBLE_COMPLEX},
      {"float64_int64", FERRY_FLOAT64_INT64, MPI_DATATYPE_NULL},
  };
  static const std::map<std::string, std::string> aliases = {{"char", "int8"},
                                                             {"int", "int32"},
                                                             {"half", "float16"},
                                                             {"float", "float32"},
                                                             {"double", "float64"}};
  const std::string simple = simplified(name);
  const auto alias = aliases.find(simple.starts_with("mpi") ? simple.substr(3) : simple);
  return find(types, option, alias != aliases.end() ? alias->second : name);
}

std::vector<const Type*> find_types(const char* option, const std::string& name,
                                    const std::vector<std::string>& all) {
  std::vector<const Type*> types;
  for (const std::string& each : simplified(name) == "all" ? all : std::vector{name})
    types.push_back(&find_type(option, each));
  return types;
}

const Operator& find_operator(const char* option, const std::string& name) {
  static const std::vector<Operator> operators = {
      {"sum", FERRY_SUM, MPI_SUM},           {"avg", FERRY_AVG, MPI_OP_NULL},
      {"prod", FERRY_PROD, MPI_PROD},        {"min", FERRY_MIN, MPI_MIN},
      {"max", FERRY_MAX, MPI_MAX},           {"band", FERRY_BAND, MPI_BAND},
      {"bor", FERRY_BOR, MPI_BOR},           {"bxor", FERRY_BXOR, MPI_BXOR},
      {"minloc", FERRY_MINLOC, MPI_OP_NULL}, {"maxloc", FERRY_MAXLOC, MPI_OP_NULL},
  };
  return find(operators, option, name);
}

}  // namespace bench
