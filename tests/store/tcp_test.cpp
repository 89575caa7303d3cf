// Starting, finding and leaving a TCP store.
#include <fcntl.h>
#include <netinet/in.h>

#include <future>
#include <set>

#include "raw_client.hpp"

namespace ferry::test {
namespace {

Handle serve(const ferry_store_options& options = usual, int port = 0) {
  return Handle(ferry_store_serve_tcp, loopback, port, &options);
}

Handle client_of(int port, const ferry_store_options& options = usual) {
  return Handle(ferry_store_open_tcp, loopback, port, &options);
}

ferry_status try_to_open(int port, const ferry_store_options& options) {
  ferry_store store = nullptr;
  const ferry_status status = ferry_store_open_tcp(loopback, port, &options, &store);
  if (status == FERRY_OK) ferry_store_close(store);
  return status;
}

std::set<std::string> entries_of(const char* folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.insert(entry.path().filename());
  return names;
}

// The kernel's list of IPv4 listeners on that port, as hexadecimal addresses.
std::vector<std::string> listeners_on(int port) {
  std::vector<std::string> addresses;
  std::istringstream lines(read_file("/proc/net/tcp"));
  for (std::string slot, local, remote, state, rest; lines >> slot >> local >> remote >> state;
       std::getline(lines, rest)) {
    if (state == "0A" && std::stoi(local.substr(9), nullptr, 16) == port)
      addresses.push_back(local.substr(0, 8));
  }
  return addresses;
}

TEST(Tcp, ListensOnTheGivenAddressAlone) {
  const Handle server = serve();
  const std::vector<std::string> addresses = listeners_on(ferry_store_port(server));
  ASSERT_FALSE(addresses.empty());
  for (const std::string& address : addresses)
    EXPECT_EQ(std::stoul(address, nullptr, 16), htonl(INADDR_LOOPBACK));
}

TEST(Tcp, TakesNamesAndIpv6) {
  for (const char* host : {"localhost", "::1"}) {
    if (*host == ':' && read_file("/proc/net/if_inet6").find(" lo") == std::string::npos)
      GTEST_SKIP() << "no IPv6";
    const Handle server(ferry_store_serve_tcp, host, 0, &usual);
    Handle(ferry_store_open_tcp, host, ferry_store_port(server), &usual).set("host", host);
    EXPECT_EQ(server.get("host"), host);
  }
}

TEST(Tcp, ABusyPortIsNamedAtOnce) {
  const Handle first = serve();
  const auto endless = options_with(-1);
  ferry_store second = nullptr;
  EXPECT_TRUE(fails(ferry_store_serve_tcp(loopback, ferry_store_port(first), &endless, &second),
                    FERRY_ERR_SYSTEM,
                    join("127.0.0.1:", ferry_store_port(first), ": Address already in use")));
}

TEST(Tcp, ClientsTryUntilTheServerIsUp) {
  const HeldPort held;
  EXPECT_TRUE(fails(try_to_open(held.port(), options_with(0.02)), FERRY_ERR_TIMEOUT,
                    join(held.port(), ": Connection refused")));
  auto early = std::async(std::launch::async, [&] { return client_of(held.port()).get("k"); });
  EXPECT_EQ(early.wait_for(30ms), std::future_status::timeout);
  const Handle server = serve(usual, held.port());
  server.set("k", "v");
  EXPECT_EQ(early.get(), "v");
}

TEST(Tcp, ASilentOrForeignServerIsNamed) {
  const HeldPort foreign;
  foreign.listen();
  auto opening = std::async(std::launch::async, [&] {
    return fails(try_to_open(foreign.port(), usual), FERRY_ERR_INVALID, "some other program");
  });
  const Descriptor client = foreign.accept();
  const std::string reply = "HTTP/1.1 400 Bad Request\r\n";
  EXPECT_GT(write(client.get(), reply.data(), reply.size()), 0);
  EXPECT_TRUE(opening.get());
  EXPECT_TRUE(
      fails(try_to_open(foreign.port(), options_with(0.01)), FERRY_ERR_TIMEOUT, "to answer"));
}

TEST(Tcp, TokensMustAgree) {
  const auto with_token = [](const char* token) { return options_with(-1, 0, 0, token); };
  const Handle server = serve(with_token("secret"));
  const int port = ferry_store_port(server);
  for (const char* wrong : {"secreT", "secre", "secretsecret"}) {
    EXPECT_TRUE(fails(try_to_open(port, with_token(wrong)), FERRY_ERR_INVALID, "another token"));
  }
  EXPECT_TRUE(fails(try_to_open(port, with_token(nullptr)), FERRY_ERR_INVALID, "needs a token"));
  EXPECT_TRUE(fails(try_to_open(ferry_store_port(serve()), with_token("x")), FERRY_ERR_INVALID,
                    "has no token"));

  const std::string write = u8(1) + sized("/k") + sized("v");
  for (const std::string& first : {std::string(), hello, u8(255) + sized("") + hello}) {
    EXPECT_TRUE(RawClient(port, first + write).is_dropped());
  }
  EXPECT_EQ(server.size(), 0);
  EXPECT_TRUE(RawClient(port, u8(255) + sized("secret") + hello + write).answers());
  EXPECT_EQ(server.get("k"), "v");
}

TEST(Tcp, TheServerWaitsForItsWorkers) {
  const HeldPort held;
  const auto three = options_with(60, 3);
  auto serving = std::async(std::launch::async, [&] { return serve(three, held.port()); });
  const Handle second = client_of(held.port(), three);
  const Handle onlooker = client_of(held.port());
  EXPECT_EQ(serving.wait_for(30ms), std::future_status::timeout);
  const RawClient third(held.port(), hello + u8(4) + sized("init/") + u64(1));
  EXPECT_EQ(serving.get().size(), 1);

  ferry_store alone = nullptr;
  const auto impatient = options_with(0.02, 3);
  EXPECT_TRUE(
      fails(ferry_store_serve_tcp(loopback, 0, &impatient, &alone), FERRY_ERR_TIMEOUT, ": 1 did"));
  EXPECT_EQ(serve(options_with(-1, 3, FERRY_STORE_NO_WAIT_FOR_WORKERS)).size(), 1);
}

TEST(Tcp, TenantsShareAServerUntilTheLastCloses) {
  const auto tenant = options_with(60, 0, FERRY_STORE_MULTI_TENANT);
  Handle first = serve(tenant);
  const int port = ferry_store_port(first);
  const Handle second = serve(tenant, port);
  first.set("k", "v");
  first.close();
  EXPECT_EQ(client_of(port).get("k"), "v");
  EXPECT_EQ(serve(tenant).size(), 0);
}

TEST(Tcp, TheServerLingersForItsClients) {
  const Handle server = serve(options_with(0.02));
  Handle client = client_of(ferry_store_port(server));
  const RawClient stranger(ferry_store_port(server), "");
  EXPECT_TRUE(fails(ferry_store_linger(server), FERRY_ERR_TIMEOUT, "to leave"));
  must(ferry_store_set_timeout(server, 60));
  auto lingering = std::async(std::launch::async, [&] { return ferry_store_linger(server); });
  client.set("last", "word");
  client.close();
  EXPECT_EQ(lingering.get(), FERRY_OK);
  EXPECT_EQ(server.get("last"), "word");
}

TEST(Tcp, ALostServerEndsWaitsAndItsSuccessorIsNotMistakenForIt) {
  const HeldPort held;
  Child job([&] { return serve(usual, held.port()).wait({"never"}) == FERRY_OK; });
  const Handle client = client_of(held.port(), options_with(-1));
  auto waiter = std::async(std::launch::async, [&] { return client.wait({"never"}); });
  EXPECT_EQ(client.add("n", 1), 1);
  job.kill();
  EXPECT_EQ(waiter.get(), FERRY_ERR_PEER_LOST);
  const Handle successor = serve(usual, held.port());
  EXPECT_TRUE(
      fails(ferry_store_add(client, "n", 1, nullptr), FERRY_ERR_PEER_LOST, join(held.port())));
}

TEST(Tcp, AServerMayCloseRightAfterTheLastWrite) {
  const HeldPort held;
  const std::set<std::string> descriptors = entries_of("/proc/self/fd");
  for (int round = 0; round < 50; ++round) {
    auto last = std::async(std::launch::async, [&] { client_of(held.port()).set("done", "1"); });
    EXPECT_TRUE(ok(serve(usual, held.port()).wait({"done"})));
    last.get();
  }
  EXPECT_EQ(entries_of("/proc/self/fd"), descriptors);
}

TEST(Tcp, AWaitThatHasEndedSucceedsThoughTheServerEndsToo) {
  const HeldPort scripted;
  scripted.listen();
  auto waiter =
      std::async(std::launch::async, [&] { return client_of(scripted.port()).wait({"go"}); });
  const Descriptor client = scripted.accept();
  const std::string replies = u64(0) + u8(1) + u8(0);  // no keys, not ready, the wait has ended
  EXPECT_GT(write(client.get(), replies.data(), replies.size()), 0);
  shutdown(client.get(), SHUT_WR);
  EXPECT_EQ(waiter.get(), FERRY_OK);
}

TEST(Tcp, IsAGoodGuest) {
  const std::set<std::string> before = entries_of("/proc/self/fd");
  // An earlier server's thread stays listed for a moment after it has been joined.
  const std::set<std::string> earlier = entries_of("/proc/self/task");
  const Scratch scratch;
  const Handle file(ferry_store_open_file, (scratch / "store").c_str(), &usual);
  const Handle server = serve();
  for (const std::string& number : entries_of("/proc/self/fd")) {
    EXPECT_TRUE(before.contains(number) || fcntl(std::stoi(number), F_GETFD) != 0) << number;
  }
  int servers = 0;
  for (const std::string& thread : entries_of("/proc/self/task")) {
    if (earlier.contains(thread)) continue;
    const std::string status = read_file("/proc/self/task/" + thread + "/status");
    if (!status.starts_with("Name:\tferry-store")) continue;
    ++servers;
    EXPECT_TRUE(
        std::stoull(status.substr(status.find("SigBlk:") + 7), nullptr, 16) >> (SIGTERM - 1) & 1);
  }
  EXPECT_EQ(servers, 1);
}

TEST(Tcp, AForkedChildKeepsNeitherPortNorClients) {
  const HeldPort held;
  Handle server = serve(usual, held.port());
  const Handle client = client_of(held.port());
  const Child bystander([] { return pause() == 0; });
  server.close();
  EXPECT_EQ(client.wait({"never"}), FERRY_ERR_PEER_LOST);
  EXPECT_EQ(serve(usual, held.port()).size(), 0);
}

}  // namespace
}  // namespace ferry::test
