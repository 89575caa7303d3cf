// Which of UCX's transports Ferry opens, and how it sets them, within what the user's UCX_
// variables allow.
#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <string>

namespace ferry {

using UcxConfig = std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)>;

// Throws SYSTEM, with UCX's text.
void check_ucx(ucs_status_t status, const char* function);

bool ucx_is_before_1_15();
bool machine_has_rdma();

// Shared memory and CUDA alone, so nothing listens.
UcxConfig config_for_neighbours();
// NICs and CUDA, but no shared memory. `devices` is a value for UCX_NET_DEVICES, or empty.
UcxConfig config_for_nics(const std::string& devices);

}  // namespace ferry
