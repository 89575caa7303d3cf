#include "bootstrap/host.hpp"

#include <net/if.h>
#include <netdb.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <vector>

#include "base/error.hpp"

namespace ferry {
namespace {

// IPv4 first. Link-local IPv6 addresses are left out: they mean nothing on another host.
std::vector<std::string> interface_addresses() {
  std::vector<std::string> addresses;
  for (const int family : {AF_INET, AF_INET6}) {
    for_each_address([&](const ifaddrs& each) {
      if (each.ifa_addr->sa_family != family) return;
      std::string address = numeric_text(*each.ifa_addr);
      if (!address.starts_with("fe80:")) addresses.push_back(std::move(address));
    });
  }
  return addresses;
}

std::vector<std::string> addresses_of_host_name() {
  addrinfo* first = nullptr;
  if (getaddrinfo(host_name().c_str(), nullptr, nullptr, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<std::string> addresses;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    addresses.push_back(numeric_text(*each->ai_addr));
  }
  return addresses;
}

}  // namespace

std::string numeric_text(const sockaddr& address) {
  std::array<char, NI_MAXHOST> text{};
  const socklen_t length =
      address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  getnameinfo(&address, length, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

void for_each_address(const std::function<void(const ifaddrs&)>& visit) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return;  // as in a sandbox that has no network
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const bool usable = (each->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING;
    if (usable && each->ifa_addr != nullptr) visit(*each);
  }
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

void make_room_for_clients(int ranks) {
  const rlim_t wanted = 2 * static_cast<rlim_t>(ranks);  // one that waits, and one for calls
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || wanted <= limit.rlim_cur / 2) return;
  limit.rlim_cur = std::min(limit.rlim_cur + wanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string outward_address() {
  const std::vector<std::string> own = interface_addresses();
  if (own.empty()) return loopback_address;
  if (own.size() == 1) return own.front();  // spares a look-up, which can be slow
  const std::vector<std::string> named = addresses_of_host_name();
  const auto found = std::find_first_of(own.begin(), own.end(), named.begin(), named.end());
  return found != own.end() ? *found : own.front();
}

}  // namespace ferry
