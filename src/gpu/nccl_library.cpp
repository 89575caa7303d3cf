#include "gpu/nccl_library.hpp"

#include <dlfcn.h>

namespace ferry::nccl {
namespace {

std::optional<Library> load() {
  void* const handle = dlopen("libnccl.so.2", RTLD_NOW | RTLD_NODELETE);
  if (handle == nullptr) return std::nullopt;
  Library calls;
#define FERRY_FIND(member, name, type)                                           \
  calls.member = reinterpret_cast<decltype(calls.member)>(dlsym(handle, #name)); \
  if (calls.member == nullptr) return std::nullopt;
  FERRY_NCCL_CALLS(FERRY_FIND)
#undef FERRY_FIND
  calls.get_version(&calls.version);
  return calls.version >= oldest_version ? std::optional(calls) : std::nullopt;
}

}  // namespace

std::optional<Type> type_of(ferry_dtype dtype) {
  switch (dtype) {
    case FERRY_INT8: return Type::int8;
    case FERRY_UINT8: return Type::uint8;
    case FERRY_INT32: return Type::int32;
    case FERRY_UINT32: return Type::uint32;
    case FERRY_INT64: return Type::int64;
    case FERRY_UINT64: return Type::uint64;
    case FERRY_FLOAT16: return Type::float16;
    case FERRY_BFLOAT16: return Type::bfloat16;
    case FERRY_FLOAT32: return Type::float32;
    case FERRY_FLOAT64: return Type::float64;
    default: return std::nullopt;
  }
}

const Library* library() {
  static const std::optional<Library> calls = load();
  return calls ? &*calls : nullptr;
}

}  // namespace ferry::nccl
