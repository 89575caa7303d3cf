#include "bootstrap/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <vector>

#include "base/error.hpp"
#include "bootstrap/host.hpp"

namespace ferry {
namespace {

uint32_t ipv4_of(const sockaddr* address) {
  return address->sa_family == AF_INET
             ? ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr)
             : 0;
}

bool is_better(const Interface& one, const Interface& other) {
  const auto merit = [](const Interface& each) {
    return std::tuple(each.address != 0, each.megabits, ~(each.address & each.netmask));
  };
  return merit(one) > merit(other);
}

}  // namespace

Interfaces own_interfaces() {
  std::vector<Interface> found;
  for_each_address([&](const ifaddrs& each) {
    const std::string folder = join("/sys/class/net/", each.ifa_name);
    if (ipv4_of(each.ifa_addr) == 0 || access((folder + "/bridge").c_str(), F_OK) == 0) return;
    int megabits = 0;
    std::ifstream(folder + "/speed") >> megabits;
    found.push_back({ipv4_of(each.ifa_addr), ipv4_of(each.ifa_netmask),
                     static_cast<uint32_t>(std::max(megabits, 0))});
  });
  Interfaces best{};
  std::partial_sort_copy(found.begin(), found.end(), best.begin(), best.end(), is_better);
  return best;
}

void keep_common(Interfaces& own, const Interfaces& others) {
  for (Interface& mine : own) {
    // An address that both hosts have belongs to a network that is private to each host.
    const auto* const theirs = std::ranges::find_if(others, [&](const Interface& other) {
      return other.address != 0 && other.address != mine.address && other.netmask == mine.netmask &&
             ((other.address ^ mine.address) & mine.netmask) == 0;
    });
    if (theirs == others.end()) {
      mine = {};
    } else {
      mine.megabits = std::min(mine.megabits, theirs->megabits);
    }
  }
}

std::string best_interface(const Interfaces& common) {
  const uint32_t best = std::ranges::min(common, is_better).address;
  const std::string outward = best == 0 ? outward_address() : "";
  std::string name = loopback_interface;
  for_each_address([&](const ifaddrs& each) {
    if (best != 0 ? ipv4_of(each.ifa_addr) == best : numeric_text(*each.ifa_addr) == outward)
      name = each.ifa_name;
  });
  return name;
}

}  // namespace ferry
