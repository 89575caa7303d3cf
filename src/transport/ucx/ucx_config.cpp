#include "transport/ucx/ucx_config.hpp"

#include <uct/api/uct.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "transport/ucx/ucx_network.hpp"

namespace ferry {
namespace {

// UCX's comma-separated lists, such as UCX_TLS.
class NameList {
 public:
  explicit NameList(const char* text) : text_(text != nullptr ? text : "all") {}

  // Whether the list allows a transport or device that has any of these names.
  bool admits(std::initializer_list<const char*> names) const {
    const std::string padded = join(",", text_.substr(excludes() ? 1 : 0), ",");
    const auto listed = [&](const char* name) {
      return padded.find(join(",", name, ",")) != padded.npos;
    };
    return (listed("all") || std::any_of(names.begin(), names.end(), listed)) != excludes();
  }

  bool excludes() const { return text_.starts_with('^'); }

  // RDMA devices are named with their port, as in mlx5_0:1.
  bool has_only_rdma_devices() const {
    return !excludes() && std::count(text_.begin(), text_.end(), ':') >
                              std::count(text_.begin(), text_.end(), ',');
  }

 private:
  std::string text_;
};

NameList users_transports() { return NameList(std::getenv("UCX_TLS")); }

bool user_has_set(const char* key) { return std::getenv(join("UCX_", key).c_str()) != nullptr; }

void set_unless_user_has(const UcxConfig& config, const char* key, const char* value) {
  if (!user_has_set(key))
    check_ucx(ucp_config_modify(config.get(), key, value), "ucp_config_modify");
}

void tune_tcp(const UcxConfig& config) {
  const bool bare = ucx_is_before_1_15();  // later versions put TCP_ before the keys
  // Otherwise connecting to a host that is down blocks for minutes, past any deadline. A version
  // that knows the key by another name may refuse it.
  if (!user_has_set("TCP_CONN_NB"))
    (void)ucp_config_modify(config.get(), bare ? "CONN_NB" : "TCP_CONN_NB", "y");
  // On endpoints that report a dead peer, these versions send a large payload one receive segment
  // at a time. Both ends must agree on its size.
  if (bare && !user_has_set("TCP_RX_SEG_SIZE")) set_unless_user_has(config, "RX_SEG_SIZE", "260K");
}

UcxConfig read_config() {
  ucp_config_t* read = nullptr;
  check_ucx(ucp_config_read(nullptr, nullptr, &read), "ucp_config_read");
  return {read, ucp_config_release};
}

bool admits_sysv() { return users_transports().admits({"sm", "shm", "mm", "sysv"}); }
bool admits_posix() { return users_transports().admits({"sm", "shm", "mm", "posix"}); }

bool admits_rdma() {
  const NameList transports = users_transports();
  if (transports.excludes()) return transports.admits({"ib"});
  return transports.admits({"ib", "rc", "rc_v", "rc_x", "rc_verbs", "rc_mlx5", "dc", "dc_x",
                            "dc_mlx5", "ud", "ud_v", "ud_x", "ud_verbs", "ud_mlx5", "srd"});
}

// Returns the first port of the memory domain on which UCX has a transport. If `wanted` is not
// empty, only that port counts.
std::string driven_port(uct_component_h component, const char* domain, const std::string& wanted) {
  uct_md_config_t* config = nullptr;
  if (uct_md_config_read(component, nullptr, nullptr, &config) != UCS_OK) return "";
  uct_md_h opened = nullptr;
  const ucs_status_t status = uct_md_open(component, domain, config, &opened);
  uct_config_release(config);
  if (status != UCS_OK) return "";
  const std::unique_ptr<uct_md, decltype(&uct_md_close)> closer(opened, uct_md_close);
  uct_tl_resource_desc_t* found = nullptr;
  unsigned count = 0;
  if (uct_md_query_tl_resources(opened, &found, &count) != UCS_OK) return "";
  const std::unique_ptr<uct_tl_resource_desc_t, decltype(&uct_release_tl_resource_list)> releaser(
      found, uct_release_tl_resource_list);
  for (const uct_tl_resource_desc_t& resource : std::span(found, count)) {
    if (wanted.empty() || wanted == resource.dev_name) return resource.dev_name;
  }
  return "";
}

// UCX's modules, each of which drives some memory domains.
class Components {
 public:
  Components() { check_ucx(uct_query_components(&all_, &count_), "uct_query_components"); }
  ~Components() { uct_release_component_list(all_); }
  Components(const Components&) = delete;
  Components& operator=(const Components&) = delete;

  // Null if this UCX lacks it.
  uct_component_h find(std::string_view name) const {
    for (uct_component_h component : std::span(all_, count_)) {
      uct_component_attr_t facts{};
      facts.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
      if (uct_component_query(component, &facts) == UCS_OK && name == facts.name) return component;
    }
    return nullptr;
  }

  // Empty if the machine has nothing for it to drive.
  std::vector<uct_md_resource_desc_t> domains_of(std::string_view name) const {
    uct_component_h component = find(name);
    uct_component_attr_t facts{};
    facts.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    if (component == nullptr || uct_component_query(component, &facts) != UCS_OK) return {};
    std::vector<uct_md_resource_desc_t> domains(facts.md_resource_count);
    facts.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    facts.md_resources = domains.data();
    if (domains.empty() || uct_component_query(component, &facts) != UCS_OK) return {};
    return domains;
  }

 private:
  uct_component_h* all_ = nullptr;
  unsigned count_ = 0;
};

}  // namespace

bool ucx_is_before_1_15() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucp_get_version(&major, &minor, &release);
  return major == 1 && minor < 15;
}

bool machine_has_rdma() {
  static const bool found = access("/dev/infiniband", F_OK) == 0;
  return found;
}

void check_ucx(ucs_status_t status, const char* function) {
  if (status == UCS_OK) return;
  fail(FERRY_ERR_SYSTEM, function, " failed: ", ucs_status_string(status), limit_behind(ENOMEM));
}

bool ucx_may_use_tcp() { return users_transports().admits({"tcp"}); }

// UCX leaves shared memory out on endpoints that report a dead peer, unless this is on.
bool ucx_may_share_memory() {
  const char* const handles_errors = std::getenv("UCX_MM_ERROR_HANDLING");
  const bool refused = handles_errors != nullptr &&
                       std::string_view("nN0").find(*handles_errors) != std::string_view::npos;
  return !refused && (admits_sysv() || admits_posix());
}

std::string rdma_port_for_ucx(const std::string& wanted) {
  if (!machine_has_rdma() || !admits_rdma()) return "";
  const Components components;
  for (const uct_md_resource_desc_t& domain : components.domains_of("ib")) {
    if (!wanted.empty() && !wanted.starts_with(join(domain.md_name, ":"))) continue;
    std::string port = driven_port(components.find("ib"), domain.md_name, wanted);
    if (!port.empty()) return port;
  }
  return "";
}

// UCX warns about any transport that is named and that it lacks. Its posix transport needs room in
// /dev/shm, and its copies between processes cannot be revoked after a failure.
UcxConfig config_for_neighbours() {
  std::string transports = "self";
  if (ucx_may_share_memory()) transports += admits_sysv() ? ",sysv" : ",posix";
  const Components components;
  for (const auto& [component, transport] :
       {std::pair("cuda_cpy", "cuda_copy"), std::pair("cuda_ipc", "cuda_ipc")}) {
    if (users_transports().admits({"cuda", transport}) &&
        !components.domains_of(component).empty()) {
      transports += join(",", transport);
    }
  }
  UcxConfig config = read_config();
  check_ucx(ucp_config_modify(config.get(), "TLS", transports.c_str()), "ucp_config_modify");
  check_ucx(ucp_config_modify(config.get(), "NET_DEVICES", "all"), "ucp_config_modify");
  if (ucx_may_share_memory()) set_unless_user_has(config, "MM_ERROR_HANDLING", "y");
  return config;
}

// UCX warns about a setting that none of its transports reads, hence the conditions.
UcxConfig config_for_nics(const std::string& devices) {
  UcxConfig config = read_config();
  if (!devices.empty()) set_unless_user_has(config, "NET_DEVICES", devices.c_str());
  set_unless_user_has(config, "TLS", "^sm");
  const NameList allowed(devices.empty() || user_has_set("NET_DEVICES")
                             ? std::getenv("UCX_NET_DEVICES")
                             : devices.c_str());
  if (ucx_may_use_tcp() && !allowed.has_only_rdma_devices()) tune_tcp(config);
  // Otherwise TCP takes a system call for every 8 KiB of a copied message.
  if (!machine_has_rdma()) set_unless_user_has(config, "ZCOPY_THRESH", "8K");
  return config;
}

}  // namespace ferry
