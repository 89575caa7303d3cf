// Over TCP an endpoint is a connection, which can be seen from outside. Two ranks that call each
// other at once have two for a while, so the ranks at the other ends are what counts.
#include <mpi.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "session.hpp"

namespace ranks {
namespace {

using Ports = std::array<in_port_t, 2>;  // this end's, then the other's

std::set<Ports> connections() {
  std::set<Ports> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    const auto port_by = [&](auto get_name) -> in_port_t {
      sockaddr_in6 address{};  // IPv4's has its port in the same place
      socklen_t length = sizeof address;
      get_name(descriptor, reinterpret_cast<sockaddr*>(&address), &length);
      const bool is_ip = address.sin6_family == AF_INET || address.sin6_family == AF_INET6;
      return is_ip ? address.sin6_port : 0;
    };
    const Ports ports{port_by(getsockname), port_by(getpeername)};
    if (ports[1] != 0) found.insert(ports);
  }
  return found;
}

struct Links {
  size_t connections = 0;
  std::set<int> peers;
};

// Collective.
Links links_since(const std::set<Ports>& earlier, const Session& session) {
  meet_outside();
  std::set<Ports> own = connections();
  for (const Ports& ports : earlier) own.erase(ports);

  constexpr size_t most = 32;
  std::vector<Ports> listed(own.begin(), own.end());
  listed.resize(most);
  std::vector<Ports> all(most * static_cast<size_t>(session.size));
  MPI_Allgather(listed.data(), most * sizeof(Ports), MPI_BYTE, all.data(), most * sizeof(Ports),
                MPI_BYTE, MPI_COMM_WORLD);
  Links links{.connections = own.size(), .peers = {}};
  for (size_t i = 0; i < all.size(); ++i) {
    if (own.contains({all[i][1], all[i][0]})) links.peers.insert(static_cast<int>(i / most));
  }
  return links;
}

TEST(Endpoints, OpenOnFirstUseAndServeEverySubgroup) {
  const std::set<Ports> of_mpi = connections();
  const Setting transport("FERRY_TRANSPORT", "ucx");
  const Setting only_tcp("UCX_TLS", "tcp,self");
  const Session session;
  const int size = session.size;
  ASSERT_GE(size, 5);
  EXPECT_EQ(links_since(of_mpi, session).peers, std::set<int>{});

  session.pass_round(100, 0);
  EXPECT_EQ(links_since(of_mpi, session).peers,
            (std::set{(session.rank + size - 1) % size, (session.rank + 1) % size}));

  for (int root = 0; root < size; ++root) {
    check_blocking(session.world, {.kind = Kind::gatherv, .root = root});
  }
  const auto others = static_cast<size_t>(size - 1);
  EXPECT_EQ(links_since(of_mpi, session).peers.size(), others);

  for (uint64_t seed = 0; seed < 100; ++seed) {
    ferry_comm child = nullptr;
    const auto color = static_cast<int>(mix(seed, static_cast<uint64_t>(session.rank)) % 2);
    expect_ok(ferry_comm_split(session.world, color, 0, &child));
    check_blocking(child, {.kind = Kind::all_to_all, .seed = seed});
  }
  EXPECT_LE(links_since(of_mpi, session).connections, 2 * others);
}

}  // namespace
}  // namespace ranks
