// This machine's name and address.
#pragma once

#include <string>

namespace ferry {

std::string host_name();

// The numeric address at which other hosts most likely reach this one: that of the host's name, or
// else of the first interface that is up. Loopback if there is no other.
std::string outward_address();

inline constexpr const char* loopback_address = "127.0.0.1";

}  // namespace ferry
