#include <ferry/inspect.h>

#include "api/entry.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

void check_path(const ferry_path& path) {
  if (raw(path) >= path_count) fail(FERRY_ERR_INVALID, "path ", raw(path), " is not a ferry_path");
}

}  // namespace

const char* ferry_setting(const char* name) {
  thread_local std::optional<std::string> value;
  value.reset();
  guarded(__func__, [&] { value = canonical_setting(&required(name, "name")); });
  return value ? value->c_str() : nullptr;
}

const char* ferry_path_name(ferry_path path) {
  static constexpr std::array<const char*, path_count> names = {
      "self", "shm", "cma", "ucx", "ucx-cuda", "staged", "mpi", "mapped"};
  return raw(path) < names.size() ? names[path] : nullptr;
}

ferry_status ferry_path_available(ferry_path path, int* available) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    check_path(path);
    required(available, "available") = runtime.engine().exchange().can_use(path) ? 1 : 0;
  });
}

ferry_status ferry_path_traffic(ferry_path path, uint64_t* messages, uint64_t* bytes) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    check_path(path);
    const Traffic& traffic = runtime.engine().exchange().traffic(path);
    if (messages != nullptr) *messages = traffic.messages;
    if (bytes != nullptr) *bytes = traffic.bytes;
  });
}
