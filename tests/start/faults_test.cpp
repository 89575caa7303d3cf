// Starts that go wrong, and one start after another.
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "forks.hpp"

namespace start_test {
namespace {

void expect_refusal(const std::string& url, int rank, int size, double seconds, ferry_status status,
                    const std::string& text, Where where = {}) {
  const ferry_options options = arriving_within(seconds);
  ferry_comm world = nullptr;
  expect_error(ferry_init_url(url.c_str(), rank, size, &options, &world), status, text, where);
  EXPECT_EQ(world, nullptr);
}

void await_key(ferry_store store, const std::string& key) {
  const char* keys = key.c_str();
  expect_ok(ferry_store_wait(store, &keys, 1));
  expect_ok(ferry_store_close(store));
}

// Returns once that many tickets have been filed with the server on that port.
void await_tickets(const Port& port, int tickets) {
  ferry_store store = nullptr;
  ASSERT_TRUE(expect_ok(ferry_store_open_tcp("127.0.0.1", port.number, nullptr, &store)));
  await_key(store, join("ferry/arrival/", tickets));
}

TEST(Faults, TheFirstDeadlineNamesTheMissingToAllAndTheNextTryWorks) {
  const Port port;
  const Counter failed;
  run_ranks(4, [&](int rank) {
    if (rank == 3) await_tickets(port, 1);
    if (rank == 1) await_tickets(port, 2);
    if (rank == 2) {
      failed.await(3);
    } else {
      expect_refusal(port.url(), rank, 4, rank == 1 ? 0.5 : 60, FERRY_ERR_TIMEOUT,
                     ": rank 2 has not arrived at the store at " + port.address());
      ++*failed;
    }
    ferry_comm world = start_at(port.url(), rank, 4);
    check_and_finalize(FERRY_OK, world, rank, 4, "tcp");
  });
}

TEST(Faults, RankZeroIsMissingOrAlone) {
  const Port unserved;
  const Port served;
  const Folder folder;
  run_ranks(3, [&](int which) {
    if (which == 0) {
      rlimit descriptors{64, 1024};
      setrlimit(RLIMIT_NOFILE, &descriptors);
      expect_refusal(served.url(), 0, 200, 0.1, FERRY_ERR_TIMEOUT,
                     "rank 1 to rank 199 have not arrived");
      getrlimit(RLIMIT_NOFILE, &descriptors);
      EXPECT_GT(descriptors.rlim_cur, 200U) << "there was no room for all ranks";
      return;
    }
    expect_refusal(which == 1 ? unserved.url() : "file://" + folder.path + "/f", 1, 2, 0.1,
                   FERRY_ERR_TIMEOUT, "rank 0 has not arrived");
  });
}

TEST(Faults, ADuplicateRankAndDifferingSizesAreNamedToAll) {
  const Port port;
  const Folder folder;
  const auto twice = start_ranks(3, [&](int which) {
    expect_refusal(port.url(), std::min(which, 1), 3, 60, FERRY_ERR_MISMATCH,
                   "rank 1 is a duplicate: both process [0-9]+ on .* and process [0-9]+");
  });
  run_ranks(3, [&](int rank) {
    expect_refusal("file://" + folder.path + "/f", rank, rank == 2 ? 4 : 3, 60, FERRY_ERR_MISMATCH,
                   "rank 0 says that the size is 3, but rank 2 .* says 4");
  });
}

TEST(Faults, ABusyPortIsNamedAndTheJobOnItIsUnharmed) {
  const Port foreign;
  foreign.listen();
  const Port port;
  const Counter stage;
  const auto first = start_ranks(2, [&](int rank) {
    ferry_comm world = start_at(port.url(), rank, 2);
    ++*stage;
    stage.await(4);
    check_and_finalize(FERRY_OK, world, rank, 2, "tcp");
  });
  run_ranks(2, [&](int rank) {
    stage.await(2);
    if (rank == 0) {
      expect_refusal(foreign.url(), 0, 2, 60, FERRY_ERR_SYSTEM, foreign.address() + ".*in use");
      expect_refusal(port.url(), 0, 2, 60, FERRY_ERR_SYSTEM, "second rank 0.*in use");
    } else {
      expect_refusal(port.url(), 1, 2, 60, FERRY_ERR_MISMATCH, "already running.*rank 1");
    }
    ++*stage;
  });
}

TEST(Faults, RankZerosDeathEndsTheOthersWait) {
  const Port port;
  Fork first([&] { start_at(port.url(), 0, 3); });
  const Fork second(
      [&] { expect_refusal(port.url(), 1, 3, -1, FERRY_ERR_PEER_LOST, "rank 0 has ended"); });
  run_in_fork([&] { await_tickets(port, 2); });
  first.signal(SIGKILL);
  first.expect_death_by(SIGKILL);
}

TEST(Faults, RankZeroMayExitAsSoonAsItHasStarted) {
  const Port port;
  run_ranks(3, [&](int rank) {
    ferry_comm world = start_at(port.url(), rank, 3);
    if (rank == 0) _exit(EXIT_SUCCESS);
    expect_error(ferry_barrier(world, nullptr), FERRY_ERR_PEER_LOST, "rank 0");
    ferry_finalize();
  });
}

TEST(Faults, AWrongTokenIsRefusedAndABadSettingReachesAll) {
  const Port port;
  run_ranks(2, [&](int rank) {
    if (rank == 1) {
      expect_refusal(port.url(), 1, 2, 60, FERRY_ERR_INVALID, "token");
      set_variables({{"FERRY_STORE_TOKEN", "secret"}});
      expect_refusal(port.url(), 1, 2, 60, FERRY_ERR_INVALID, "token");
      set_variables({{"FERRY_TIMEOUT", "soon"}});
    }
    set_variables({{"FERRY_STORE_TOKEN", "Secret"}});
    expect_refusal(port.url(), rank, 2, 60, FERRY_ERR_INVALID, "rank 1 could not.*FERRY_TIMEOUT");
    set_variables({{"FERRY_TIMEOUT", "60"}, {"FERRY_TRANSPORT", "mpi"}});
    expect_refusal(port.url(), rank, 2, 60, FERRY_ERR_INVALID, "FERRY_TRANSPORT is mpi");
  });
}

TEST(Faults, AStaleFileIsNamedAndAForeignOneIsLeftAlone) {
  const Folder folder;
  const std::string path = folder.path + "/f";
  Fork killed([&] { start_at("file://" + path, 0, 2); });
  await_condition([&] { return ranks::read_file(path).find("served") != std::string::npos; });
  killed.signal(SIGKILL);
  killed.expect_death_by(SIGKILL);

  const Counter warnings;
  run_ranks(2, [&](int rank) {
    testing::internal::CaptureStderr();
    ferry_comm world = start_at("file://" + path, rank, 2);
    *warnings += ranks::matches(testing::internal::GetCapturedStderr(), path + " is stale");
    check_and_finalize(FERRY_OK, world, rank, 2, "file");
  });
  EXPECT_GE(*warnings, 1);
  EXPECT_FALSE(std::filesystem::exists(path));

  const std::string notes = "These are somebody's notes, and not a store.";
  std::ofstream(path) << notes;
  run_in_fork([&] { expect_refusal("file://" + path, 0, 1, 60, FERRY_ERR_INVALID, path); });
  EXPECT_EQ(ranks::read_file(path), notes);
}

// The ranks change places, so that each in turn serves.
void start_again_and_again(int first_rank, int size, int cycles, const char* method,
                           const std::function<ferry_status(int, ferry_comm*)>& start) {
  size_t descriptors = 0;
  for (int cycle = 0; cycle < cycles && !testing::Test::HasFailure(); ++cycle) {
    if (cycle == size) descriptors = ranks::open_descriptors();
    const int rank = (first_rank + cycle / 2) % size;
    ferry_comm world = nullptr;
    check_and_finalize(start(rank, &world), world, rank, size, method);
  }
  EXPECT_EQ(ranks::open_descriptors(), descriptors);
}

TEST(Rounds, FiftyOnOnePortBesideFiftyOnOneStore) {
  const Port port;
  const Agent agent;
  const auto on_a_port = start_ranks(3, [&](int first_rank) {
    start_again_and_again(first_rank, 3, 50, "tcp", [&](int rank, ferry_comm* world) {
      return ferry_init_url(port.url().c_str(), rank, 3, nullptr, world);
    });
  });
  run_ranks(2, [&](int first_rank) {
    ferry_store store = agent.connect();
    start_again_and_again(first_rank, 2, 50, "store", [&](int rank, ferry_comm* world) {
      return ferry_init_store(store, rank, 2, nullptr, world);
    });
    size_t keys = 0;
    expect_ok(ferry_store_num_keys(store, &keys));
    EXPECT_EQ(keys, 2U);
    expect_ok(ferry_store_close(store));
  });
}

TEST(Rounds, OnOneFile) {
  const Folder folder;
  const std::string url = "file://" + folder.path + "/f";
  run_ranks(2, [&](int first_rank) {
    start_again_and_again(first_rank, 2, 6, "file", [&](int rank, ferry_comm* world) {
      return ferry_init_url(url.c_str(), rank, 2, nullptr, world);
    });
  });
  EXPECT_TRUE(std::filesystem::is_empty(folder.path));
}

// Agents count restarts for themselves, so the ranks of one attempt may differ in that.
TEST(Rounds, TorchrunRestartsAfterAKillBesideAnotherRun) {
  const Agent agent;
  const auto work = [&](const char* run, int rank, int size) {
    set_env_variables(agent.port, rank, size);
    set_variables({{"TORCHELASTIC_RUN_ID", run},
                   {"TORCHELASTIC_USE_AGENT_STORE", "True"},
                   {"TORCHELASTIC_RESTART_COUNT", join(rank)}});
    ferry_comm world = nullptr;
    check_and_finalize(ferry_init(&world), world, rank, size, "torchrun");
  };
  std::list<Fork> killed = start_ranks(2, [&](int rank) { work("a", rank, 3); });
  run_in_fork([&] {
    ferry_store store = agent.connect();
    await_condition([&] {
      int64_t tickets = 0;
      return ferry_store_add(store, "ferry/a/tickets", 0, &tickets) != FERRY_OK || tickets >= 2;
    });
    expect_ok(ferry_store_close(store));
  });
  for (Fork& fork : killed) {
    fork.signal(SIGKILL);
    fork.expect_death_by(SIGKILL);
  }
  run_ranks(4, [&](int which) { work(which < 2 ? "a" : "b", which % 2, 2); });
}

}  // namespace
}  // namespace start_test
