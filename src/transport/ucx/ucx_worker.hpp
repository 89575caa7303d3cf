// UCX's context and worker, configured for Ferry.
#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <span>
#include <string>

#include "transport/ucx/lanes.hpp"
#include "transport/ucx/ucx_network.hpp"

namespace ferry {

// Throws SYSTEM, with UCX's text.
void check_ucx(ucs_status_t status, const char* function);

bool machine_has_rdma();

std::vector<Lane> lanes_of(ucp_ep_h endpoint);

class UcxWorker {
 public:
  explicit UcxWorker(const UcxJob& job);

  ucp_worker_h get() const { return worker_.get(); }
  std::string address() const;
  bool has_cuda() const;
  // A bit for each memory domain that can register such device memory.
  uint64_t domains_that_register(std::span<std::byte> sample) const;
  // An active message of this length, headers included, fits a segment of every transport.
  size_t smallest_segment() const;
  int event_descriptor() const { return event_descriptor_; }

 private:
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  int event_descriptor_ = -1;
};

}  // namespace ferry
