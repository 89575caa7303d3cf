#pragma once

#include <memory>

#include "transport/network.hpp"

namespace ferry {

// `devices` is a value for UCX_NET_DEVICES, or empty to leave the choice to UCX.
std::unique_ptr<Network> open_ucx_network(const std::string& devices);

const char* ucx_version();

}  // namespace ferry
