// UCX's context and worker, configured for Ferry.
#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <string>

namespace ferry {

// Throws SYSTEM, with UCX's text.
void check_ucx(ucs_status_t status, const char* function);

bool machine_has_rdma();

class UcxWorker {
 public:
  explicit UcxWorker(const std::string& devices);

  ucp_worker_h get() const { return worker_.get(); }
  std::string address() const;
  bool has_cuda() const;
  int event_descriptor() const { return event_descriptor_; }

 private:
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  int event_descriptor_ = -1;
};

}  // namespace ferry
