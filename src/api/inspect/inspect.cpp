#include <ferry/inspect.h>

#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "base/per_thread.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

void check_path(const ferry_path& path) {
  if (raw(path) >= path_count) fail(FERRY_ERR_INVALID, "path ", raw(path), " is not a ferry_path");
}

}  // namespace

const char* ferry_setting(const char* name) {
  thread_local PerThread<std::optional<std::string>> value;
  const char* text = nullptr;
  guarded(__func__, [&] {
    *value = canonical_setting(&required(name, "name"));
    if (*value) text = (*value)->c_str();
  });
  return text;
}

const char* ferry_path_name(ferry_path path) {
  static constexpr std::array<const char*, path_count> names = {
      "self", "shm", "cma", "ucx", "ucx-cuda", "staged", "mpi", "mapped", "relayed", "nccl"};
  return raw(path) < names.size() ? names[path] : nullptr;
}

ferry_status ferry_path_available(ferry_path path, int* available) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    check_path(path);
    required(available, "available") = runtime.engine().messenger().links.can_use(path) ? 1 : 0;
  });
}

ferry_status ferry_path_traffic(ferry_path path, uint64_t* messages, uint64_t* bytes) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    check_path(path);
    const Traffic& traffic = runtime.engine().messenger().links.traffic(path);
    if (messages != nullptr) *messages = traffic.messages;
    if (bytes != nullptr) *bytes = traffic.bytes;
  });
}

ferry_status ferry_device_path(ferry_comm comm, int peer, ferry_path* path, const char** why) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    const Context& context = communicator_of(comm).context();
    check_rank(peer, context.size(), "peer");
    const DeviceLink& link = runtime.engine().messenger().links.to(context, peer).device_link;
    if (link.route == Route::unknown) {
      fail(FERRY_ERR_INVALID, "no message from rank ", peer, " has come into device memory yet");
    }
    if (path != nullptr) *path = link.path();
    if (why != nullptr) *why = link.reason();
  });
}

ferry_status ferry_copy_ways(char* text, size_t capacity, size_t* length) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    check_buffer(text, capacity, "text");
    const std::string lines = runtime.engine().messenger().links.shm().tuner().report();
    if (capacity > 0) text[lines.copy(text, capacity - 1)] = '\0';
    if (length != nullptr) *length = lines.size();
  });
}
