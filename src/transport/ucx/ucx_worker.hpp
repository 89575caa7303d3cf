// UCX's context and worker.
#pragma once

#include <span>

#include "transport/ucx/lanes.hpp"
#include "transport/ucx/ucx_config.hpp"

namespace ferry {

std::vector<Lane> lanes_of(ucp_ep_h endpoint);

class UcxContext {
 public:
  // UCX weighs transports by the counts: RC takes memory and NIC cache for each peer, and DC does
  // not.
  UcxContext(const UcxConfig& config, size_t ranks, size_t ranks_on_node);

  ucp_context_h get() const { return context_.get(); }
  bool has_cuda() const;
  // A bit for each memory domain that can register such device memory.
  uint64_t domains_that_register(std::span<std::byte> sample) const;

 private:
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
};

class UcxWorker {
 public:
  explicit UcxWorker(const UcxContext& context);

  ucp_worker_h get() const { return worker_.get(); }
  std::string address() const;
  // An active message of this length, headers included, fits a segment of every transport.
  size_t smallest_segment() const;
  int event_descriptor() const { return event_descriptor_; }

 private:
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  int event_descriptor_ = -1;
};

}  // namespace ferry
