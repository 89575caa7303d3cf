// The parts beneath a start: reading addresses, and meeting at scale with threads for ranks.
#include <thread>

#include "bootstrap/arrivals.hpp"
#include "bootstrap/rendezvous.hpp"
#include "bootstrap/store_bootstrap.hpp"
#include "forks.hpp"

namespace start_test {
namespace {

using namespace ferry;

TEST(Reading, SlurmHostLists) {
  for (const auto& [list, first] : Variables{{"n[07-09],x", "n07"},
                                             {"node1", "node1"},
                                             {"a,b[1-2]", "a"},
                                             {"n[3,5-7]", "n3"},
                                             {"r[1-2]n[08-11]-ib,y", "r1n08-ib"}}) {
    EXPECT_EQ(first_host(list), first);
  }
}

TEST(Reading, AddressesAndUrls) {
  EXPECT_EQ(parse_address("[::1]:80", "a").host, "::1");
  EXPECT_EQ(parse_address(" node-1.x:65535 ", "a").port, 65535);
  for (const char* bad : {"", "node", ":80", "::1:80", "node:", "node:0", "node:65536", "n:8x"}) {
    EXPECT_THROW(parse_address(bad, "a"), Error) << bad;
  }
  const Url url = parse_url("TCP://h:1?rank=2&&world_size=3");
  EXPECT_EQ(url.scheme + " " + url.place, "tcp h:1");
  EXPECT_EQ(with_query_of(url, {}).rank, 2);
  EXPECT_EQ(with_query_of(url, {}).size, 3);
}

TEST(Reading, TheCoordinatorOfEachLauncher) {
  run_in_fork([] {
    const auto expect_after = [](const Variables& more, const char* address) {
      set_variables(more);
      EXPECT_EQ(detect_coordinator().value_or(TcpAddress{}).text(), address);
    };
    EXPECT_FALSE(detect_coordinator());
    expect_after({{"SLURM_STEP_NODELIST", "n[07-09],x"}, {"SLURM_JOB_ID", "4101"}}, "n07:61445");
    expect_after({{"SLURM_STEP_ID", "1"}}, "n07:62466");
    expect_after({{"PMIX_NAMESPACE", "slurm.pmix.4101.1"}}, "n07:62466");
    expect_after({{"MPI_LOCALRANKID", "0"}}, ":0");
    expect_after({{"MPI_LOCALRANKID", ""}, {"PMIX_NAMESPACE", "prterun-n07-9@1"}}, ":0");
    expect_after({{"OMPI_MCA_orte_hnp_uri", "8192.0;tcp://10.0.0.1,10.1.0.1:349"}},
                 "10.0.0.1:61442");
    expect_after({{"OMPI_MCA_orte_hnp_uri", "4096.0;tcp6://[fd00::1,fd00::2]:433"}},
                 "[fd00::1]:61441");
    expect_after({{"MASTER_ADDR", "m"}, {"MASTER_PORT", "7"}}, "m:7");
    expect_after({{"JAX_COORDINATOR_ADDRESS", "j:8"}}, "j:8");
  });
}

// Counts each key of each request.
class CountingStore final : public Store {
 public:
  using Text = std::string_view;
  std::string name() const override { return "the counting store"; }
  void set(Text key, Text value, const Deadline& d) override { counted(1).set(key, value, d); }
  void append(Text key, Text more, const Deadline& d) override { counted(1).append(key, more, d); }
  int64_t add(Text key, int64_t n, const Deadline& d) override { return counted(1).add(key, n, d); }
  std::string compare_set(Text key, Text old, Text value, const Deadline& d) override {
    return counted(1).compare_set(key, old, value, d);
  }
  bool erase(Text key, const Deadline& d) override { return counted(1).erase(key, d); }
  std::optional<std::string> find(Text key, const Deadline& d) override {
    return counted(1).find(key, d);
  }
  bool check(Keys keys, const Deadline& d) override { return counted(keys.size()).check(keys, d); }
  bool await(Keys keys, const Deadline& d) override {
    if (stalls-- > 0) fail(FERRY_ERR_TIMEOUT, "the store did not answer");
    return counted(keys.size()).await(keys, d);
  }
  size_t num_keys(const Deadline& d) override { return counted(1).num_keys(d); }

  std::atomic<size_t> requests = 0;
  std::atomic<int> stalls = 0;  // how many of the first waits find the store too slow

 private:
  Store& counted(size_t keys) {
    requests += keys;
    return *store_;
  }
  std::shared_ptr<Store> store_ = open_memory_store();
};

void on_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<size_t>(count));
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] { EXPECT_NO_THROW(body(index)); });
  }
}

// As a start does.
void meet_and_exchange(const std::shared_ptr<Store>& store, Identity identity, size_t bytes) {
  const auto part_of = [&](int rank) { return join(rank) + std::string(bytes, char('a' + rank)); };
  Rendezvous rendezvous(StoreEndpoint::in(store, identity), 0s);
  rendezvous.meet(Deadline(60s), false);
  StoreBootstrap bootstrap(rendezvous.store(), identity, "answered");
  for (int round = 0; round < 2; ++round) {
    const std::vector<std::string> all = bootstrap.all_gather(part_of(identity.rank), 60s);
    for (int rank = 0; rank < identity.size; ++rank) {
      ASSERT_TRUE(all.at(static_cast<size_t>(rank)) == part_of(rank));
    }
  }
  bootstrap.leave();
}

TEST(Protocol, RequestsForEachRankDoNotGrowWithTheJobAndNoKeysPileUp) {
  for (const int size : {2, 5, 200}) {
    const auto store = std::make_shared<CountingStore>();
    on_threads(size, [&](int rank) { meet_and_exchange(store, {rank, size}, 10); });
    EXPECT_LE(store->requests, 60U * static_cast<size_t>(size));
    EXPECT_EQ(store->num_keys(Deadline(1s)), 2U) << "the queue's two counters";
  }
}

TEST(Protocol, AStoreThatStallsForAMomentDoesNotEndTheStart) {
  const auto store = std::make_shared<CountingStore>();
  store->stalls = 1;
  on_threads(2, [&](int rank) { meet_and_exchange(store, {rank, 2}, 10); });
}

TEST(Protocol, ATableMayBeLargerThanAValue) {
  const std::shared_ptr<Store> store = open_memory_store();
  on_threads(3, [&](int rank) { meet_and_exchange(store, {rank, 3}, 3 << 20); });
}

TEST(Protocol, WhatTheDeadLeftInTheQueueIsIgnored) {
  const std::shared_ptr<Store> store = open_memory_store();
  const std::shared_ptr<Store> own = open_prefix_store(store, "ferry");
  for (const Identity dead : {Identity{0, 3}, {1, 3}, {1, 3}, {6, 7}}) {
    Arrival::of_this_process(StoreEndpoint::in(store, dead)).file(*own, Deadline(1s));
  }
  Arrival::of_this_process(StoreEndpoint::in(store, {1, 3}), 2).file(*own, Deadline(1s));
  own->add(queue::tickets_key, 1, Deadline(1s));
  on_threads(3, [&](int rank) { meet_and_exchange(store, {rank, 3}, 10); });
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return join(status_name(error.status()), " ", error.what());
  }
  return "no error";
}

TEST(Protocol, ARankThatDropsOutOfAnExchangeIsNamedToAll) {
  const std::shared_ptr<Store> store = open_memory_store();
  store->set("1/1", "", Deadline(1s));  // rank 1 is on time, however late its thread is
  for (const int rank : {0, 1}) {
    StoreBootstrap bootstrap(store, {rank, 4}, "answered");
    expect_text(error_of([&] { bootstrap.all_gather("", 10ms); }),
                "TIMEOUT rank 2, rank 3 have not answered");
  }
}

TEST(Protocol, BothOfTwoRanksZeroAreTold) {
  const std::shared_ptr<Store> store = open_memory_store();
  on_threads(2, [&](int) {
    Rendezvous rendezvous(StoreEndpoint::in(store, {0, 2}), 0s);
    expect_text(error_of([&] { rendezvous.meet(Deadline(60s), false); }),
                "MISMATCH rank 0 is a duplicate");
  });
}

}  // namespace
}  // namespace start_test
