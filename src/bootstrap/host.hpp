// What a rank needs of its host in order to serve the others.
#pragma once

#include <ifaddrs.h>

#include <functional>
#include <string>

namespace ferry {

std::string host_name();

// Visits the address of each interface that is up, except loopback.
void for_each_address(const std::function<void(const ifaddrs&)>& visit);
std::string numeric_text(const sockaddr& address);

// The numeric address at which other hosts most likely reach this one: that of the host's name, or
// else of the first interface that is up. Loopback if there is no other.
std::string outward_address();

// Raises the soft limit on descriptors, if that many ranks' connections could exhaust it.
void make_room_for_clients(int ranks);

inline constexpr const char* loopback_address = "127.0.0.1";
inline constexpr const char* loopback_interface = "lo";

}  // namespace ferry
