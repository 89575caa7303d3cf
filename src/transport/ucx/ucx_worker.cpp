#include "transport/ucx/ucx_worker.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"

namespace ferry {
namespace {

using Config = std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)>;

// UCX's comma-separated lists, such as UCX_TLS.
class NameList {
 public:
  explicit NameList(const char* text) : text_(text != nullptr ? text : "all") {}

  // Whether a thing that goes by these names is in.
  bool admits(std::initializer_list<const char*> names) const {
    const bool excludes = text_.starts_with('^');
    const std::string padded = join(",", text_.substr(excludes ? 1 : 0), ",");
    const auto listed = [&](const char* name) {
      return padded.find(join(",", name, ",")) != padded.npos;
    };
    return (listed("all") || std::any_of(names.begin(), names.end(), listed)) != excludes;
  }

  // RDMA devices are named with their port, as in mlx5_0:1.
  bool has_only_rdma_devices() const {
    return !text_.starts_with('^') && std::count(text_.begin(), text_.end(), ':') >
                                          std::count(text_.begin(), text_.end(), ',');
  }

 private:
  std::string text_;
};

bool user_has_set(const char* key) { return std::getenv(join("UCX_", key).c_str()) != nullptr; }

void set_unless_user_has(const Config& config, const char* key, const char* value) {
  if (!user_has_set(key))
    check_ucx(ucp_config_modify(config.get(), key, value), "ucp_config_modify");
}

// Later versions put TCP_ before the keys.
bool has_bare_tcp_keys() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucp_get_version(&major, &minor, &release);
  return major == 1 && minor <= 14;
}

void tune_tcp(const Config& config) {
  const bool bare = has_bare_tcp_keys();
  // Otherwise connecting to a host that is down blocks for minutes, past any deadline. A version
  // that knows the key by another name may refuse it.
  if (!user_has_set("TCP_CONN_NB"))
    (void)ucp_config_modify(config.get(), bare ? "CONN_NB" : "TCP_CONN_NB", "y");
  // On endpoints that report a dead peer, these versions send a large payload one receive segment
  // at a time. Both ends must agree on its size.
  if (bare && !user_has_set("TCP_RX_SEG_SIZE")) set_unless_user_has(config, "RX_SEG_SIZE", "260K");
}

// UCX's posix transport takes megabytes there for every worker, and a node's ranks all look before
// any of them takes. Its sysv transport is as fast.
bool dev_shm_is_roomy() {
  struct statvfs shm {};
  return access("/dev/shm", W_OK) == 0 && statvfs("/dev/shm", &shm) == 0 &&
         shm.f_bavail * shm.f_frsize >= uint64_t{1} << 30;
}

// UCX warns about a setting that none of its transports reads, hence the conditions.
Config read_config(const std::string& devices) {
  ucp_config_t* read = nullptr;
  check_ucx(ucp_config_read(nullptr, nullptr, &read), "ucp_config_read");
  Config config(read, ucp_config_release);
  if (!devices.empty()) set_unless_user_has(config, "NET_DEVICES", devices.c_str());
  if (!dev_shm_is_roomy()) set_unless_user_has(config, "TLS", "^posix");

  const NameList transports(std::getenv("UCX_TLS"));
  if (transports.admits({"sm", "shm", "mm", "posix"}) ||
      transports.admits({"sm", "shm", "mm", "sysv"})) {
    // Without this, endpoints that report a dead peer send a node's own traffic over TCP.
    // UCX's cross-process copy stays off: it cannot be revoked after a failure.
    set_unless_user_has(config, "MM_ERROR_HANDLING", "y");
  }
  const NameList allowed(devices.empty() || user_has_set("NET_DEVICES")
                             ? std::getenv("UCX_NET_DEVICES")
                             : devices.c_str());
  if (transports.admits({"tcp"}) && !allowed.has_only_rdma_devices()) tune_tcp(config);
  // Otherwise TCP takes a system call for every 8 KiB of a copied message.
  if (!machine_has_rdma()) set_unless_user_has(config, "ZCOPY_THRESH", "8K");
  return config;
}

}  // namespace

bool machine_has_rdma() {
  static const bool found = access("/dev/infiniband", F_OK) == 0;
  return found;
}

void check_ucx(ucs_status_t status, const char* function) {
  if (status != UCS_OK) fail(FERRY_ERR_SYSTEM, function, " failed: ", ucs_status_string(status));
}

std::vector<Lane> lanes_of(ucp_ep_h endpoint) {
  char* text = nullptr;
  size_t bytes = 0;
  FILE* const stream = open_memstream(&text, &bytes);
  if (stream == nullptr) throw std::bad_alloc();
  ucp_ep_print_info(endpoint, stream);
  fclose(stream);
  const std::unique_ptr<char, decltype(&free)> owner(text, free);
  return parse_lanes({text, bytes});
}

UcxWorker::UcxWorker(const UcxJob& job) {
  ucp_params_t wanted{};
  wanted.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_NAME |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_EPS | UCP_PARAM_FIELD_ESTIMATED_NUM_PPN;
  wanted.estimated_num_eps = job.ranks;
  wanted.estimated_num_ppn = job.ranks_on_node;
  wanted.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  wanted.name = "ferry";
  ucp_context_h context = nullptr;
  check_ucx(ucp_init(&wanted, read_config(job.devices).get(), &context), "ucp_init");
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

// A packed key begins with the map of the domains that it is for.
uint64_t UcxWorker::domains_that_register(std::span<std::byte> sample) const {
  ucp_mem_map_params_t wanted{};
  wanted.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
  wanted.address = sample.data();
  wanted.length = sample.size();
  wanted.memory_type = UCS_MEMORY_TYPE_CUDA;
  ucp_mem_h memory = nullptr;
  if (ucp_mem_map(context_.get(), &wanted, &memory) != UCS_OK) return 0;
  void* key = nullptr;
  size_t bytes = 0;
  uint64_t domains = 0;
  if (ucp_rkey_pack(context_.get(), memory, &key, &bytes) == UCS_OK) {
    if (bytes >= sizeof domains) std::memcpy(&domains, key, sizeof domains);
    ucp_rkey_buffer_release(key);
  }
  ucp_mem_unmap(context_.get(), memory);
  return domains;
}

size_t UcxWorker::smallest_segment() const {
  ucp_worker_attr_t attributes{};
  attributes.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER;
  check_ucx(ucp_worker_query(get(), &attributes), "ucp_worker_query");
  return attributes.max_am_header;
}

bool UcxWorker::has_cuda() const {
  ucp_context_attr_t attributes{};
  attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  check_ucx(ucp_context_query(context_.get(), &attributes), "ucp_context_query");
  return (attributes.memory_types & (uint64_t{1} << UCS_MEMORY_TYPE_CUDA)) != 0;
}

}  // namespace ferry
