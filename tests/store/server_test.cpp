// The server as clients other than Ferry's see it, well-behaved or not.
#include <sys/resource.h>

#include <deque>
#include <future>

#include "raw_client.hpp"
#include "store/access_control.hpp"
#include "store/tcp_server.hpp"

namespace ferry::test {
namespace {

constexpr size_t mebibyte = size_t{1} << 20;

std::string repeated(const std::string& bytes, size_t times) {
  std::string all;
  while (times-- > 0) all += bytes;
  return all;
}

size_t resident_bytes() {
  const std::string status = read_file("/proc/self/status");
  return 1024 * std::stoul(status.substr(status.find("VmRSS:") + 6));
}

class Server : public testing::Test {
 protected:
  // By default nothing is dropped for stalling, so a drop has another cause.
  void start(const store::ServerLimits& limits = {.stall = 1h}) {
    server = store::start_server({loopback, 0}, "", limits);
    port = server->address().port;
  }

  Handle good_client() const { return Handle(ferry_store_open_tcp, loopback, port, &usual); }

  std::shared_ptr<TcpServer> server;
  int port = 0;
};

TEST_F(Server, OnceSealedKnowsABadgeByItsProofAndNotItsName) {
  start();
  const Deadline deadline(patience);
  const Badge member = Badge::random();
  const auto first = open_tcp_store({loopback, port}, "", deadline, member);
  const auto other = open_tcp_store({loopback, port}, "", deadline, Badge::random());
  other->set("planted", "", deadline);
  server->seal(std::array{member.name()});

  EXPECT_THROW(other->set("key", "", deadline), Error);
  EXPECT_EQ(first->num_keys(deadline), 0);
  EXPECT_EQ(open_tcp_store({loopback, port}, "", deadline, member)->add("key", 2, deadline), 2);
  store::AccessControl control("");
  store::Handshake handshake;
  const std::string forged = member.name() + random_token();
  EXPECT_FALSE(control.examine({store::Command::badge, {}, {member.text()}}, handshake));
  EXPECT_TRUE(control.examine({store::Command::badge, {}, {forged}}, handshake));
}

TEST_F(Server, WhenFullRefusesEachKindOfWriteAndGoesOn) {
  start({.capacity = mebibyte});
  const Handle store = good_client();
  store.set("big", std::string(mebibyte - 200, 'v'));
  const std::string more(100, 'm');
  const auto is_full = [](ferry_status status) {
    return fails(status, FERRY_ERR_SYSTEM, "is full");
  };
  EXPECT_TRUE(is_full(ferry_store_set(store, "key", "", 0)));
  EXPECT_TRUE(is_full(ferry_store_append(store, "big", more.data(), more.size())));
  EXPECT_TRUE(is_full(ferry_store_add(store, "key", 1, nullptr)));
  EXPECT_THROW(store.compare_set("key", "", "new"), std::runtime_error);
  EXPECT_TRUE(is_full(FERRY_ERR_SYSTEM));
  EXPECT_EQ(store.size(), 1);
  store.set("ferry/preempt/notice", "");
  store.set("big", "");
  EXPECT_EQ(store.add("key", INT64_MIN), INT64_MIN);
}

TEST_F(Server, SpeaksEveryCommandOfPyTorchsHoweverTheBytesArrive) {
  const std::vector<std::pair<std::string, std::string>> script{
      {u8(13) + "once", "once"},
      {u8(1) + sized("/a") + sized("one"), ""},
      {u8(9) + sized("/a") + sized("two"), ""},
      {u8(3) + sized("/a"), sized("onetwo")},
      {u8(2) + sized("/a") + sized("onetwo") + sized("7"), sized("7")},
      {u8(4) + sized("/a") + wire<int64_t>(-9), wire<int64_t>(-2)},
      {u8(11) + u64(2) + sized("/b") + sized("B") + sized("/c") + sized(""), ""},
      {u8(10) + u64(3) + sized("/c") + sized("/a") + sized("/b"),
       sized("") + sized("-2") + sized("B")},
      {u8(5) + u64(2) + sized("/a") + sized("/b"), u8(0)},
      {u8(5) + u64(2) + sized("/a") + sized("/z"), u8(1)},
      {u8(6) + u64(1) + sized("/a"), u8(0)},
      {u8(6) + u64(1) + sized("/z") + u8(12), u8(1)},
      {u8(7), u64(3)},
      {u8(8) + sized("/b"), u64(1)},
      {u8(8) + sized("/b"), u64(0)}};
  std::string requests = hello;
  std::string replies;
  for (const auto& [request, reply] : script) requests += request, replies += reply;
  for (const size_t piece : {requests.size(), size_t{1}, size_t{7}}) {
    start();
    const RawClient client(port, "");
    const RawClient pacer(port);
    for (size_t sent = 0; sent < requests.size(); sent += piece) {
      client.send(requests.substr(sent, piece));
      ASSERT_TRUE(pacer.answers());
    }
    EXPECT_EQ(client.receive(replies.size()), replies);
    EXPECT_EQ(good_client().get("a"), "-2");
  }
}

TEST_F(Server, DropsMalformedRequestsOnSight) {
  start();
  const Handle good = good_client();
  good.set("text", "abc");
  const std::string wait = u8(6) + u64(1) + sized("/never");
  const std::string eight_mebibytes = sized("/k") + sized(std::string(8 * mebibyte, 'v'));
  const std::vector<std::string> openings{
      "GET / HTTP/1.1\r\n",
      u8(0) + "1234",
      u8(7),
      u8(255) + u64(1025),
      hello + hello,
      hello + u8(14),
      hello + u8(3) + u64(8193),
      hello + u8(3) + u64(UINT64_MAX),
      hello + u8(1) + sized("/k") + u64(8 * mebibyte + 1),
      hello + u8(5) + u64(128 * 1024 + 1),
      hello + u8(11) + u64(3) + eight_mebibytes + eight_mebibytes + sized("/k") + u64(8 * mebibyte),
      hello + u8(4) + sized("/text") + u64(1),
      hello + wait + wait};
  for (size_t index = 0; index < openings.size(); ++index) {
    EXPECT_TRUE(RawClient(port, openings[index]).is_dropped()) << index;
    EXPECT_EQ(good.size(), 1);
  }
}

TEST_F(Server, DropsStalledClientsButNotIdleOrWaitingOnes) {
  start({.stall = 2s});
  const Handle good = good_client();
  good.set("large", std::string(mebibyte, 'v'));
  const RawClient idle(port);
  const RawClient waiting(port, hello + u8(6) + u64(1) + sized("/late"));
  const RawClient silent(port, "");
  const RawClient half_way(port, hello + u8(1) + sized("/k") + u64(100) + "some");
  const RawClient deaf(port, hello + repeated(u8(3) + sized("/large"), 100));
  const RawClient trickling(port, hello + u8(1) + sized("/k") + u64(mebibyte));
  EXPECT_TRUE(eventually([&] {
    trickling.send("x");
    good.add("meanwhile", 1);
    return trickling.is_dropped(0s);
  }));
  EXPECT_TRUE(silent.is_dropped());
  EXPECT_TRUE(half_way.is_dropped());
  EXPECT_TRUE(eventually([&] {
    deaf.send("x");  // the hang-up is queued behind its replies, but a write draws a reset
    return deaf.is_dropped(0s);
  }));
  good.set("late", "");
  EXPECT_EQ(waiting.receive(1), u8(0));
  EXPECT_TRUE(idle.answers());
  EXPECT_FALSE(good.has({"k"}));
}

TEST_F(Server, HoldsLittleForClientsThatAskForGigabytesAndNeverRead) {
  start();
  const Handle good = good_client();
  const std::string value = random_bytes(mebibyte, 1);
  good.set("v", value);
  const size_t before = resident_bytes();
  std::deque<RawClient> deaf;
  for (int client = 0; client < 5; ++client) {
    deaf.emplace_back(port, hello + repeated(u8(3) + sized("/v"), 1000));
    deaf.emplace_back(port, hello + u8(10) + u64(1000) + repeated(sized("/v"), 1000));
  }
  for (const RawClient& client : deaf) EXPECT_EQ(client.receive(8), u64(mebibyte));
  good.append("v", "changed");
  EXPECT_LT(resident_bytes(), before + 200 * mebibyte);  // of 10,000, and mostly a sanitizer's
  // A reply is the values as they were when it was asked for.
  EXPECT_TRUE(deaf.back().receive(20 * (mebibyte + 8) - 8) == value + repeated(sized(value), 19));
}

TEST_F(Server, StalledClientsDoNotHoldUpALargeSet) {
  start();
  const Handle good = good_client();
  const std::string value = random_bytes(mebibyte, 4);
  const std::string request = u8(1) + sized("/stalled") + sized(value);
  constexpr size_t sent = 100'000;
  good.set("v", value);
  std::deque<RawClient> halted;
  std::deque<RawClient> deaf;
  for (int client = 0; client < 100; ++client) {
    halted.emplace_back(port, hello + request.substr(0, sent));
    deaf.emplace_back(port, hello + u8(10) + u64(10000) + repeated(sized("/v"), 10000));
  }
  for (int turn = 0; turn < 50; ++turn) good.add("small", 1);

  const std::string largest = random_bytes(8 * mebibyte, 5);
  good.set("large", largest);
  EXPECT_TRUE(good.get("large") == largest);
  // None was dropped to make room.
  for (const RawClient& client : deaf) ASSERT_EQ(client.receive(8), u64(mebibyte));
  for (const RawClient& client : halted) {
    client.send(request.substr(sent));
    ASSERT_TRUE(client.answers());
  }
  EXPECT_TRUE(good.get("stalled") == value);
}

TEST_F(Server, ClientsThatStalledBeforeMemoryRanShortHoldNoSlot) {
  start({.stall = 1h, .large_request_bytes = mebibyte, .overflow_slots = 1});
  const Handle good = good_client();
  const std::string part = u8(1) + sized("/k") + u64(mebibyte) + std::string(100'000, 'v');
  std::deque<RawClient> halted;
  for (int client = 0; client < 10; ++client) halted.emplace_back(port, hello + part);
  for (int turn = 0; turn < 50; ++turn) good.add("small", 1);
  const std::string value = random_bytes(4 * mebibyte, 6);
  good.set("large", value);
  EXPECT_TRUE(good.get("large") == value);
}

TEST_F(Server, LargeRequestsThatTogetherExceedItsMemoryAllFinish) {
  start({.stall = 1h, .large_request_bytes = mebibyte, .overflow_slots = 1});
  const auto set_and_get = [&](unsigned seed) {
    const Handle store = good_client();
    const std::string value = random_bytes(100'000 * seed, seed);
    for (int turn = 0; turn < 4; ++turn) store.set(std::to_string(seed), value);
    return store.get(std::to_string(seed)) == value;
  };
  std::vector<std::future<bool>> clients;
  for (unsigned seed = 1; seed <= 16; ++seed) {
    clients.push_back(std::async(std::launch::async, set_and_get, seed));
  }
  for (std::future<bool>& client : clients) EXPECT_TRUE(client.get());
}

TEST_F(Server, LargeRequestsTakeTurnsWhenMemoryIsShort) {
  start({.stall = 1h, .large_request_bytes = 0, .overflow_slots = 1});
  const Handle good = good_client();
  const std::string value = random_bytes(mebibyte, 2);
  const std::string request = u8(1) + sized("/first") + sized(value);
  const RawClient first(port, hello + request.substr(0, mebibyte / 2));
  for (int turn = 0; turn < 50; ++turn) good.add("small", 1);
  auto second = std::async(std::launch::async, [&] { good.set("second", value); });
  EXPECT_EQ(second.wait_for(50ms), std::future_status::timeout);
  EXPECT_EQ(good.add("small", 1), 51);
  first.send(request.substr(mebibyte / 2));
  second.get();
  EXPECT_TRUE(good.get("first") == value && good.get("second") == value);
}

TEST_F(Server, ALargeRequestKeepsItsTurnUntilItsReplyIsTaken) {
  start({.stall = 1h, .large_request_bytes = 0, .overflow_slots = 1});
  const Handle good = good_client();
  const std::string value = random_bytes(mebibyte, 3);
  good.set("v", value);
  auto deaf =
      std::make_unique<RawClient>(port, hello + u8(10) + u64(50000) + repeated(sized("/v"), 50000));
  EXPECT_EQ(deaf->receive(8), u64(mebibyte));
  auto next = std::async(std::launch::async, [&] { good.set("w", value); });
  EXPECT_EQ(next.wait_for(50ms), std::future_status::timeout);
  deaf.reset();
  next.get();
}

TEST_F(Server, AStalledLargeRequestGivesWayEarly) {
  start({.stall = 5s, .large_request_bytes = 0, .overflow_slots = 1});
  const Handle good = good_client();
  const RawClient small(port, hello + u8(1));
  const RawClient large(port,
                        hello + u8(1) + sized("/k") + u64(mebibyte) + std::string(100000, 'v'));
  for (int turn = 0; turn < 50; ++turn) good.add("small", 1);
  good.set("k", std::string(mebibyte, 'w'));
  EXPECT_TRUE(large.is_dropped());
  EXPECT_FALSE(small.is_dropped(0s));
}

TEST_F(Server, ServesAThousandClients) {
  constexpr size_t count = 1000;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  if (limit.rlim_max < 2 * count + 100 || setrlimit(RLIMIT_NOFILE, &limit) != 0)
    GTEST_SKIP() << "ulimit -n is too low";
  start();
  std::deque<RawClient> clients;
  for (size_t index = 0; index < count; ++index) {
    const RawClient& client = clients.emplace_back(port);
    ASSERT_EQ(client.ask(u8(4) + sized("/n") + u64(1), 8), u64(index + 1));
    client.send(u8(6) + u64(1) + sized("/go"));
  }
  clients.pop_back();  // one that leaves while it waits
  good_client().set("go", "now");
  for (const RawClient& client : clients) {
    ASSERT_EQ(client.receive(1), u8(0));
    ASSERT_EQ(client.ask(u8(3) + sized("/go"), 11), sized("now"));
  }
  clients.clear();
  EXPECT_TRUE(server->linger(Deadline(patience)));
}

// Ferry's client connects again after a refusal, and must find the store still there.
TEST_F(Server, LingersForAClientThatItHasRefused) {
  start();
  good_client().set("text", "x");
  {
    const RawClient refused(port);
    ASSERT_TRUE(refused.answers());
    refused.send(u8(4) + sized("/text") + u64(1));
    ASSERT_TRUE(refused.is_dropped());
  }
  EXPECT_FALSE(server->linger(Deadline(200ms)));
  EXPECT_TRUE(RawClient(port).answers());
  EXPECT_TRUE(server->linger(Deadline(patience)));
}

TEST_F(Server, OutOfDescriptorsItServesWhomItHasAndTheRestLater) {
  const HeldPort held;
  const Scratch scratch;
  const std::string warnings = scratch / "stderr";
  Child job([&] {
    if (freopen(warnings.c_str(), "w", stderr) == nullptr ||
        setvbuf(stderr, nullptr, _IONBF, 0) != 0)
      return false;
    const Handle store(ferry_store_serve_tcp, loopback, held.port(), &usual);
    const rlimit few{32, 32};
    return setrlimit(RLIMIT_NOFILE, &few) == 0 && store.add("limited", 1) == 1 &&
           store.wait({"end"}) == FERRY_OK;
  });
  port = held.port();
  const Handle good = good_client();
  must(good.wait({"limited"}));
  std::deque<RawClient> clients;
  for (int client = 0; client < 60; ++client) clients.emplace_back(port);
  EXPECT_TRUE(
      eventually([&] { return read_file(warnings).find("ulimit -n") != std::string::npos; }));
  EXPECT_EQ(good.add("n", 1), 1);
  for (; !clients.empty(); clients.pop_front()) ASSERT_TRUE(clients.front().answers());
  good.set("end", "");
  EXPECT_TRUE(job.succeeds());
}

}  // namespace
}  // namespace ferry::test
