// This rank's cores, GPU and NIC: gathers what src/topology/ needs, and acts on its answer.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "runtime/gpu_census.hpp"
#include "topology/placement.hpp"
#include "topology/topology.hpp"

namespace ferry {

class Placer {
 public:
  // Never loads or starts CUDA. Throws INVALID if HWLOC_XMLFILE names a bad file.
  explicit Placer(const Settings& settings);

  // Opaque; travels in start-up's first round.
  std::string claim() const;
  Locality locality() const {
    return locality_of(topology_->machine(), neighbours_[own_].claim.cpus);
  }
  // Takes the claims of all ranks under this kernel, in whatever container.
  void decide(size_t own_index, std::span<const std::string> claims);

  // The rest need decide().

  // For UCX's NET_DEVICES; empty means leave it alone.
  std::string network_devices() const;
  // The same, then the other RDMA ports, best first. Empty if the choice is left to UCX.
  std::vector<std::string> network_device_choices() const;
  // What was really opened, for answer() to report. Empty if Ferry names no device after all.
  void use_network_devices(const std::string& devices);
  // Best effort, for this rank's region of the shared segment. Call it before the pages exist.
  void prefer_own_memory_node(void* begin, size_t bytes) const;

  // Lives, unchanged, as long as the placer.
  struct Answer {
    Placement placement;
    std::string cpus;
    std::string warnings;  // one on each line
  };
  // Takes in what the CUDA driver has said, if the application has started it.
  const Answer& answer(const std::optional<DriverGpus>& known);
  bool uses_cuda() const { return use_cuda_; }
  // Shared, so that it can be used without the library's lock.
  std::shared_ptr<const Topology> topology() const { return topology_; }

 private:
  struct Neighbour {
    Claim claim;
    std::string gpu_view;  // equal for ranks that see the same GPUs
  };

  void follow_driver(const DriverGpus& known);
  void replan();
  const Placement& placement() const { return answers_.back().placement; }

  std::shared_ptr<const Topology> topology_;
  bool use_cuda_;
  std::vector<Neighbour> neighbours_;  // until decide(), only this rank
  size_t own_ = 0;
  std::deque<Answer> answers_;
};

}  // namespace ferry
