#pragma once

#include <memory>

#include "transport/network.hpp"

namespace ferry {

std::unique_ptr<Network> open_ucx_network();

const char* ucx_version();

}  // namespace ferry
