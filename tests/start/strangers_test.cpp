// Other jobs at the same address, and clients that belong to no job.
#include "forks.hpp"

namespace start_test {
namespace {

ferry_store visit(const Port& port) {
  ferry_store store = nullptr;
  expect_ok(ferry_store_open_tcp("127.0.0.1", port.number, nullptr, &store));
  return store;
}

// The stranger comes while the job has room for just such a rank.
void expect_kept_apart(const std::string& url, const Variables& own, const Variables& other,
                       const std::string& text) {
  const Counter refused;
  run_ranks(3, [&](int which) {
    const int rank = std::min(which, 1);
    set_variables(which == 2 ? other : own);
    set_variables({{"PALS_RANKID", join(rank)}});
    const ferry_options options = arriving_within(10);
    ferry_comm world = nullptr;
    if (which == 1) refused.await(1);
    const ferry_status status = ferry_init_url(url.c_str(), rank, 2, &options, &world);
    if (which != 2) return check_and_finalize(status, world, rank, 2, url.substr(0, url.find(':')));
    expect_error(status, FERRY_ERR_MISMATCH, "another job.*" + text);
    ++*refused;
  });
}

TEST(Strangers, ARankOfAnotherJobFailsAlone) {
  const std::vector<std::pair<std::string, Variables>> launchers{
      {"SLURM_STEP_ID", {{"SLURM_JOB_ID", "7"}, {"SLURM_STEP_NUM_TASKS", "2"}}},
      {"TORCHELASTIC_RUN_ID", {{"WORLD_SIZE", "2"}}},
      {"PMIX_NAMESPACE", {{"OMPI_COMM_WORLD_SIZE", "2"}}},
      {"FLUX_JOB_ID", {{"FLUX_JOB_SIZE", "2"}}},
      {"PALS_APID", {}},
      {"SLURM_JOB_ID", {}},
      {"PBS_JOBID", {}}};
  for (const auto& [name, common] : launchers) {
    Variables own = common;
    Variables other = common;
    own[name] = "1";
    other[name] = "2";
    expect_kept_apart(Port().url(), own, other, join(name, "=1.*", name, "=2"));
  }
  expect_kept_apart(Port().url(), {{"FLUX_JOB_ID", "f1"}, {"FLUX_JOB_SIZE", "2"}}, {}, "=f1");
  const Folder folder;
  expect_kept_apart("file://" + folder.path + "/f", {{"SLURM_JOB_ID", "1"}},
                    {{"SLURM_JOB_ID", "2"}}, "=2");
}

TEST(Strangers, OneJobMayBeSeveralStepsOrAgents) {
  const Port port;
  run_ranks(2, [&](int rank) {
    set_variables(
        {{"SLURM_JOB_ID", "7"}, {"SLURM_STEP_ID", join(rank)}, {"SLURM_STEP_NUM_TASKS", "1"}});
    check_and_finalize(FERRY_OK, start_at(port.url(), rank, 2), rank, 2, "tcp");
    set_variables(
        {{"SLURM_JOB_ID", join(rank)}, {"TORCHELASTIC_RUN_ID", "a"}, {"WORLD_SIZE", "2"}});
    check_and_finalize(FERRY_OK, start_at(port.url(), rank, 2), rank, 2, "tcp");
  });
}

// Or else the first would go on to take the second's ranks for its own.
TEST(Strangers, ASecondRankZeroEndsAStartThatCannotTellTheJobsApart) {
  const Port port;
  run_ranks(2, [&](int which) {
    if (which == 1) {
      ferry_store store = visit(port);
      const char* key = "ferry/served";
      expect_ok(ferry_store_wait(store, &key, 1));
      expect_ok(ferry_store_close(store));
    }
    const ferry_options options = arriving_within(10);
    ferry_comm world = nullptr;
    expect_error(ferry_init_url(port.url().c_str(), 0, 2, &options, &world),
                 which == 0 ? FERRY_ERR_MISMATCH : FERRY_ERR_SYSTEM,
                 which == 0 ? "rank 0 is a duplicate" : "in use");
  });
}

// `meet` must return with the store still served; it is ended by `part`.
void expect_shut_out(const std::function<void(const Port&, int rank)>& meet,
                     const std::function<void()>& part) {
  const Port port;
  const Counter stage;
  run_ranks(3, [&](int which) {
    if (which < 2) {
      stage.await(which);
      meet(port, which);
      ++*stage;
      stage.await(4);
      return part();
    }
    ferry_store early = visit(port);
    ++*stage;
    stage.await(3);
    expect_error(ferry_store_set(early, "key", "", 0), FERRY_ERR_PEER_LOST, port.address());
    ferry_store late = nullptr;
    expect_error(ferry_store_open_tcp("127.0.0.1", port.number, nullptr, &late), FERRY_ERR_INVALID,
                 "only the ranks");
    ferry_store_close(early);
    ferry_store_close(late);
    ++*stage;
  });
}

TEST(Strangers, OnceTheRanksHaveMetTheirStoreIsTheirsAlone) {
  expect_shut_out([](const Port& port, int rank) { start_at(port.url(), rank, 2); },
                  [] { expect_ok(ferry_finalize()); });
  ferry_store store = nullptr;
  expect_shut_out(
      [&](const Port& port, int rank) {
        int size = 2;
        expect_ok(ferry_rendezvous(port.url().c_str(), &rank, &size, 60, &store));
      },
      [&] {
        // A call that is cut short loses its connection, so the next has to be admitted anew.
        expect_ok(ferry_store_set(store, "text", "x", 1));
        expect_invalid(ferry_store_add(store, "text", 1, nullptr), "number");
        expect_ok(ferry_store_add(store, "count", 1, nullptr));
        expect_ok(ferry_store_close(store));
      });
}

void expect_to_fill_up(ferry_store store) {
  const std::string value(FERRY_STORE_MAX_VALUE, 'v');
  const auto set = [&](int key) {
    return ferry_store_set(store, join(key).c_str(), value.data(), value.size());
  };
  int key = 0;
  ferry_status status = FERRY_OK;
  while (key < 40 && (status = set(key)) == FERRY_OK) ++key;
  expect_error(status, FERRY_ERR_SYSTEM, "is full.*256 MiB");
  expect_ok(ferry_store_delete(store, "0", nullptr));
  expect_ok(set(key));
}

TEST(Strangers, TheJobsStoresHaveACap) {
  const Port port;
  run_ranks(2, [&](int rank) {
    int size = 2;
    ferry_store store = nullptr;
    expect_ok(ferry_rendezvous(port.url().c_str(), &rank, &size, 60, &store));
    if (rank == 1) expect_to_fill_up(store);
    expect_ok(ferry_store_close(store));

    start_at(port.url(), rank, 2);
    expect_ok(ferry_store_open_default(&store));
    if (rank == 1) expect_to_fill_up(store);
    expect_ok(ferry_store_close(store));
    expect_ok(ferry_finalize());
  });
}

}  // namespace
}  // namespace start_test
