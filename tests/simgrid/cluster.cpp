#include "cluster.hpp"

#include <smpi/smpi.h>

#include <cstdlib>
#include <simgrid/kernel/resource/NetworkModelIntf.hpp>
#include <simgrid/s4u.hpp>
#include <stdexcept>
#include <string>

namespace ferry::simgrid_judge {
namespace s4u = simgrid::s4u;

std::ostream& operator<<(std::ostream& stream, const ClusterModel& model) {
  return stream << "Between nodes: " << model.network_latency * 1e6 << " us, and one NIC a node of "
                << model.nic_bandwidth / 1e9 << " GB/s and " << model.nic_message_rate / 1e6
                << " million messages/s each way.\nWithin a node: " << model.memory_latency * 1e6
                << " us, " << model.core_bandwidth / 1e9 << " GB/s a message and "
                << model.memory_bandwidth / 1e9
                << " GB/s in all.\nA rank: " << model.message_overhead * 1e6
                << " us to send or receive; adds, and copies out messages under "
                << model.eager_bytes / 1024 << " KiB, at " << model.core_bandwidth / 1e9
                << " GB/s.\n";
}

namespace {

size_t from_environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::invalid_argument("start this through scripts/simulate");
  return std::stoul(value);
}

void configure(const ClusterModel& model) {
  // The first two keep the speed of the real machine out of the simulated time.
  for (const char* setting :
       {"smpi/simulate-computation:no", "smpi/wtime:0", "network/model:CM02",
        "network/crosstraffic:0", "network/TCP-gamma:0", "surf/precision:1e-11"}) {
    s4u::Engine::set_config(setting);
  }
  for (const char* limit : {"smpi/send-is-detached-thresh:", "smpi/async-small-thresh:"}) {
    s4u::Engine::set_config(limit + std::to_string(model.eager_bytes));
  }
}

void build_cluster(const ClusterModel& model, size_t nodes) {
  using Direction = s4u::LinkInRoute::Direction;
  s4u::NetZone* zone = s4u::create_star_zone("cluster");
  for (size_t node = 0; node < nodes; ++node) {
    const std::string name = "node" + std::to_string(node);
    s4u::Host* host = zone->create_host(name, 1e9)->seal();
    const s4u::Link* nic = zone->create_split_duplex_link(name + "-nic", model.nic_bandwidth)
                               ->set_latency(model.network_latency / 2)
                               ->seal();
    const s4u::Link* memory = zone->create_link(name + "-memory", model.memory_bandwidth)
                                  ->set_latency(model.memory_latency)
                                  ->seal();
    const s4u::Link* core = zone->create_link(name + "-core", model.core_bandwidth)
                                ->set_sharing_policy(s4u::Link::SharingPolicy::FATPIPE)
                                ->seal();
    auto* point = host->get_netpoint();
    zone->add_route(point, nullptr, nullptr, nullptr, {{nic, Direction::UP}}, true);
    zone->add_route(point, point, nullptr, nullptr,
                    {s4u::LinkInRoute(memory), s4u::LinkInRoute(core)}, false);
  }
  zone->seal();

  // However short it is, a message takes up both NICs for one period of their message rate.
  zone->get_network_model()->set_bw_factor_cb(
      [&model](double bytes, const s4u::Host* from, const s4u::Host* to, const auto&, const auto&) {
        const double shortest = model.nic_bandwidth / model.nic_message_rate;
        return from == to ? 1 : std::min(1.0, bytes / shortest);
      });
  const auto sending = [&model](size_t, s4u::Host*, s4u::Host*) { return model.message_overhead; };
  smpi_register_op_cost_callback(SmpiOperation::SEND, sending);
  smpi_register_op_cost_callback(SmpiOperation::ISEND, sending);
  // SMPI asks this only of eager messages.
  smpi_register_op_cost_callback(SmpiOperation::RECV, [&model](size_t bytes, auto*, auto*) {
    return model.message_overhead + static_cast<double>(bytes) / model.core_bandwidth;
  });
}

}  // namespace

const ClusterModel& model() {
  static const ClusterModel chosen{
      .nic_message_rate = 1e6 * static_cast<double>(from_environment("SIMULATED_MESSAGE_RATE"))};
  return chosen;
}

void work_on(size_t bytes) {
  if (bytes > 0) s4u::this_actor::sleep_for(static_cast<double>(bytes) / model().core_bandwidth);
}

extern "C" [[gnu::visibility("default")]] void load_platform(const s4u::Engine&) {
  configure(model());
  build_cluster(model(), from_environment("SIMULATED_NODES"));
}

}  // namespace ferry::simgrid_judge
