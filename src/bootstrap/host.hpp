// What a rank needs of its host in order to serve the others.
#pragma once

#include <string>

namespace ferry {

std::string host_name();

// The numeric address at which other hosts most likely reach this one: that of the host's name, or
// else of the first interface that is up. Loopback if there is no other.
std::string outward_address();

// Raises the soft limit on descriptors, if that many ranks' connections could exhaust it.
void make_room_for_clients(int ranks);

inline constexpr const char* loopback_address = "127.0.0.1";

}  // namespace ferry
