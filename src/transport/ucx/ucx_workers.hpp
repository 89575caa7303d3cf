// The workers of one rank, and which of them talks to whom.
//
// In UCX's shared memory all senders to a worker share one queue, and one that dies in the middle
// of a send blocks it for good. So each neighbour has a worker to itself. One more serves the NICs,
// whose connections are separate anyway.
#pragma once

#include <deque>
#include <optional>

#include "base/descriptor.hpp"
#include "transport/ucx/ucx_network.hpp"
#include "transport/ucx/ucx_worker.hpp"

namespace ferry {

class UcxWorkers {
 public:
  struct Worker {
    explicit Worker(const UcxContext& its_context)
        : context(its_context), ucp(its_context), smallest_segment(ucp.smallest_segment()) {}

    const UcxContext& context;
    UcxWorker ucp;
    size_t smallest_segment;
    std::optional<uint64_t> device_domains;
    void* owner = nullptr;  // for UCX's callbacks
  };
  struct PeerRoute {
    Worker* worker = nullptr;  // null if UCX does not link the two
    std::string address;
    std::string listener;  // for a DeathCheck; empty without TCP
  };

  explicit UcxWorkers(const UcxJob& job);

  std::deque<Worker>& all() { return workers_; }
  bool has_cuda() const { return has_cuda_; }
  std::string addresses() const;
  void meet(std::vector<std::string> addresses);
  const PeerRoute& route_to(int rank) const { return routes_[static_cast<size_t>(rank)]; }

  bool progress() {
    unsigned events = 0;
    for (Worker& worker : workers_) events += ucp_worker_progress(worker.ucp.get());
    return events != 0;
  }
  // As Network::arm.
  int arm();

 private:
  Worker& open_worker(const UcxContext& context);

  UcxJob job_;
  std::optional<UcxContext> of_nics_;
  std::optional<UcxContext> of_neighbours_;
  bool has_cuda_ = false;
  Descriptor events_;
  std::deque<Worker> workers_;
  Worker* for_nics_ = nullptr;
  std::string listener_;                 // the TCP listener of for_nics_
  std::vector<Worker*> for_neighbours_;  // by place on the node; perhaps null
  std::vector<PeerRoute> routes_;
};

}  // namespace ferry
