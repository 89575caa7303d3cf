// A host's network interfaces, and which one a job over TCP needs.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace ferry {

struct Interface {
  uint32_t address = 0;  // IPv4; 0 for no interface
  uint32_t netmask = 0;
  uint32_t megabits = 0;
};
using Interfaces = std::array<Interface, 8>;

// The fastest interfaces that are up, except loopback and bridges, which UCX does not use.
Interfaces own_interfaces();

// Keeps the interfaces in `own` that share a subnet with the other host, each at the lower of the
// two speeds. Every host therefore ranks them in the same order.
void keep_common(Interfaces& own, const Interfaces& others);

// The name of the fastest. If none is left, hosts reach each other through a router, and it is the
// interface of outward_address().
std::string best_interface(const Interfaces& common);

}  // namespace ferry
