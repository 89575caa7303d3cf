#include "transport/ucx/ucx_worker.hpp"

#include <cstdlib>

#include "base/error.hpp"

namespace ferry {
namespace {

using Config = std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)>;

void set_unless_user_has(const Config& config, const std::string& key, const char* value) {
  if (std::getenv(("UCX_" + key).c_str()) != nullptr) return;
  check_ucx(ucp_config_modify(config.get(), key.c_str(), value), "ucp_config_modify");
}

// UCX warns about a setting that none of its transports reads.
bool may_use_shared_memory() {
  const char* setting = std::getenv("UCX_TLS");
  if (setting == nullptr) return true;
  const bool excludes = *setting == '^';
  const std::string list = join(",", setting + (excludes ? 1 : 0), ",");
  const auto names = [&](const char* name) { return list.find(join(",", name, ",")) != list.npos; };
  const bool both = names("all") || names("sm") || names("shm") || names("mm");
  return excludes ? !both && !(names("posix") && names("sysv"))
                  : both || names("posix") || names("sysv");
}

Config read_config(const std::string& devices) {
  ucp_config_t* read = nullptr;
  check_ucx(ucp_config_read(nullptr, nullptr, &read), "ucp_config_read");
  Config config(read, ucp_config_release);
  // Without this, endpoints that report a dead peer send a node's own traffic over TCP.
  // UCX's cross-process copy stays off: it cannot be revoked after a failure.
  if (may_use_shared_memory()) set_unless_user_has(config, "MM_ERROR_HANDLING", "y");
  if (!devices.empty()) set_unless_user_has(config, "NET_DEVICES", devices.c_str());
  return config;
}

}  // namespace

void check_ucx(ucs_status_t status, const char* function) {
  if (status != UCS_OK) fail(FERRY_ERR_SYSTEM, function, " failed: ", ucs_status_string(status));
}

UcxWorker::UcxWorker(const std::string& devices) {
  ucp_params_t wanted{};
  wanted.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_NAME;
  wanted.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  wanted.name = "ferry";
  ucp_context_h context = nullptr;
  check_ucx(ucp_init(&wanted, read_config(devices).get(), &context), "ucp_init");
  context_.reset(context);

  ucp_worker_params_t options{};
  options.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  options.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check_ucx(ucp_worker_create(context, &options, &worker), "ucp_worker_create");
  worker_.reset(worker);
  check_ucx(ucp_worker_get_efd(worker, &event_descriptor_), "ucp_worker_get_efd");
}

std::string UcxWorker::address() const {
  ucp_worker_attr_t attributes{};
  attributes.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
  check_ucx(ucp_worker_query(get(), &attributes), "ucp_worker_query");
  std::string address(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
  ucp_worker_release_address(get(), attributes.address);
  return address;
}

bool UcxWorker::has_cuda() const {
  ucp_context_attr_t attributes{};
  attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  check_ucx(ucp_context_query(context_.get(), &attributes), "ucp_context_query");
  return (attributes.memory_types & (uint64_t{1} << UCS_MEMORY_TYPE_CUDA)) != 0;
}

}  // namespace ferry
