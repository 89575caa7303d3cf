#include "runtime/placer.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "topology/fields.hpp"

namespace ferry {
namespace {

constexpr char field_end = '\0';  // which no environment variable can hold

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

// Takes a list of transports, or after ^ a list of those to leave out.
bool allows_rdma(const std::string& list) {
  const bool negated = list.starts_with('^');
  const std::vector<std::string> names = split(list.substr(negated ? 1 : 0), ',');
  const auto has = [&](const char* start) {
    return std::any_of(names.begin(), names.end(),
                       [&](const std::string& name) { return name.starts_with(start); });
  };
  if (negated) return !has("ib") && !(has("rc") && has("ud"));
  return names.empty() || has("all") || has("ib") || has("rc") || has("ud") || has("dc");
}

// Holding UCX to a NIC that it cannot use would leave it no way to other nodes.
std::string why_no_nic(const Topology& topology, const Settings& settings) {
  if (settings.transport == TransportChoice::mpi) return "MPI carries the bytes";
  if (!allows_rdma(normalise(variable("UCX_TLS").value_or("")))) {
    return "UCX_TLS leaves out RDMA";
  }
  if (!topology.was_read_from_xml() && access("/dev/infiniband", X_OK) != 0) {
    return "/dev/infiniband is missing";
  }
  return "";
}

}  // namespace

Placer::Placer(const Settings& settings)
    : topology_(std::make_shared<const Topology>(Topology::of_this_node())),
      use_cuda_(settings.cuda != CudaChoice::off) {
  Neighbour& self = neighbours_.emplace_back();
  self.claim.cpus = topology_->binding();
  self.claim.own_nics = variable("UCX_NET_DEVICES").value_or("");
  self.claim.why_no_nic = why_no_nic(*topology_, settings);
  if (!use_cuda_) return;

  const std::vector<GpuCard>& listed = topology_->machine().gpus;
  const std::optional<std::string> list = variable("CUDA_VISIBLE_DEVICES");
  self.claim.gpus = visible_gpus(topology_->is_this_node() ? accessible_gpus() : listed, list);
  if (std::optional<DriverGpus> known = ask_running_driver()) {
    self.claim.gpus = std::move(known->visible);
    self.claim.chosen_gpu = std::move(known->current);
  }
  self.gpu_view = join(list.value_or("all"), '=', joined(self.claim.gpus, ","));
}

std::string Placer::claim() const {
  const auto& [claim, gpu_view] = neighbours_[own_];
  const std::string fields[] = {cpu_list(claim.cpus), joined(claim.gpus, ","), claim.chosen_gpu,
                                claim.own_nics,       claim.why_no_nic,        gpu_view};
  return joined(fields, {&field_end, 1});
}

void Placer::decide(size_t own_index, std::span<const std::string> claims) {
  own_ = own_index;
  neighbours_.clear();
  for (const std::string& text : claims) {
    const std::vector<std::string> fields = split(text, field_end);
    neighbours_.push_back({{parse_cpu_list(fields.at(0)), split(fields.at(1), ','), fields.at(2),
                            fields.at(3), "", fields.at(4), std::nullopt},
                           fields.at(5)});
  }
  replan();
}

void Placer::replan() {
  std::vector<Claim> claims;
  claims.reserve(neighbours_.size());
  for (const Neighbour& neighbour : neighbours_) claims.push_back(neighbour.claim);
  const Placement own = place_one(topology_->machine(), claims, own_);
  if (!answers_.empty() && own == placement()) return;
  answers_.push_back({own, cpu_list(own.cpus), joined(own.warnings, "\n")});
}

// Needs no messages: ranks that saw the same GPUs at start-up hear the same from their drivers.
void Placer::follow_driver(const DriverGpus& known) {
  Neighbour& self = neighbours_[own_];
  if (known.visible != self.claim.gpus) {
    for (Neighbour& neighbour : neighbours_) {
      if (neighbour.gpu_view == self.gpu_view) neighbour.claim.gpus = known.visible;
    }
    const std::string opened = placement().nic;
    replan();
    if (placement().nic != opened) {
      self.claim.kept_nic = opened;
      replan();
    }
  }
  if (!known.current.empty() && known.current != placement().gpu) {
    self.claim.chosen_gpu = known.current;
    self.claim.kept_nic = placement().nic;
    replan();
  }
}

std::string Placer::network_devices() const {
  const bool users_own = !neighbours_[own_].claim.own_nics.empty();
  return users_own || !topology_->is_this_node() ? "" : placement().nic;
}

std::vector<std::string> Placer::network_device_choices() const {
  if (network_devices().empty()) return {};
  std::vector<std::string> choices = placement().spare_nics;
  choices.insert(choices.begin(), network_devices());
  return choices;
}

void Placer::use_network_devices(const std::string& devices) {
  if (devices == network_devices()) return;
  neighbours_[own_].claim.fallback_nics = devices;
  replan();
}

void Placer::prefer_own_memory_node(void* begin, size_t bytes) const {
  if (topology_->machine().numa_nodes.size() < 2 || placement().numa_node < 0) return;
  topology_->prefer_numa_node(placement().numa_node, begin, bytes);
}

const Placer::Answer& Placer::answer(const std::optional<DriverGpus>& known) {
  if (known) follow_driver(*known);
  return answers_.back();
}

}  // namespace ferry
