#include "runtime/fabric.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "bootstrap/host.hpp"
#include "transport/ucx/ucx_network.hpp"

namespace ferry {
namespace {

bool user_names_devices() {
  const char* const devices = std::getenv("UCX_NET_DEVICES");
  return devices != nullptr && *devices != '\0';
}

// Empty if UCX can drive none.
std::string nearest_usable_port(const std::vector<std::string>& nearest_first) {
  for (const std::string& wanted : nearest_first) {
    if (std::string port = rdma_port_for_ucx(wanted); !port.empty()) return port;
  }
  return rdma_port_for_ucx();
}

}  // namespace

void describe_own_fabric(Card::Facts& facts, const Settings& settings) {
  if (settings.transport == TransportChoice::mpi) return;
  facts.has_rdma = !rdma_port_for_ucx().empty();
  facts.has_tcp = ucx_may_use_tcp();
  facts.interfaces = own_interfaces();
}

bool needs_mpi(const Roster& roster, const Settings& settings) {
  return settings.transport == TransportChoice::mpi ||
         !(roster.on_one_node() || roster.all_have_rdma() || roster.all_have_tcp());
}

Devices choose_devices(const Roster& roster, const Placer& placer) {
  if (user_names_devices() || (roster.on_one_node() && ucx_may_share_memory())) return {};
  const std::vector<std::string> choices = placer.network_device_choices();
  const std::string port = nearest_usable_port(choices);
  Devices devices{port, ""};
  if (!roster.all_have_rdma()) {
    const std::string interface = roster.on_one_network_stack()
                                      ? loopback_interface
                                      : best_interface(roster.common_interfaces());
    devices.names += (port.empty() ? "" : ",") + interface;
  }
  if (!choices.empty() && port != choices[0]) {
    devices.notice = join("UCX cannot drive ", choices[0], ", so it uses ", devices.names);
  } else if (!port.empty() && !roster.all_have_rdma()) {
    devices.notice =
        join("some nodes have no NIC that UCX can drive by RDMA, so it uses ", devices.names);
  }
  return devices;
}

}  // namespace ferry
