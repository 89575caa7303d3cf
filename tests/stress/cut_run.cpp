#include "cut_run.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "../ranks/support/harness.hpp"

namespace ranks {
namespace {

int host_of(int rank) { return std::max(rank - 1, 0); }

// NOLINTNEXTLINE(cert-env33-c)
void shell(const char* commands) { EXPECT_EQ(std::system(commands), 0); }

void work_until_it_fails(std::deque<Workload>& workloads, ferry_comm comm, const Recipe& recipe,
                         const std::function<void()>& once_warm) {
  Workload& workload = workloads.emplace_back(comm, recipe, [&](const Casualty& casualty) {
    if (casualty.status != FERRY_ERR_PEER_LOST) report_failure(casualty.text);
    for (ferry_comm group : workloads.back().groups()) expect_ok(ferry_comm_abort(group, "a cut"));
  });
  for (int round = 0; round < 10; ++round) ASSERT_TRUE(workload.run_round());
  const ferry_status all_warm = ferry_barrier(comm, nullptr);
  if (all_warm == FERRY_OK) once_warm();
  while (workload.run_round()) continue;
}

}  // namespace

void run_with_cut_link(ferry_comm world, const Options& options) {
  ASSERT_NE(std::getenv("RIG_IS_ISOLATED"), nullptr) << "only for tests/rigs/hosts";
  const int rank = ferry_rank(world);
  Dice dice(options.recipe.seed);
  const int cut_host = dice.below(3);
  const auto delay = static_cast<useconds_t>(dice.below(20'000));
  const bool cuts = host_of(rank) == cut_host && rank != 1;
  Recipe recipe = options.recipe;
  recipe.confirms_groups = true;

  std::deque<Workload> workloads;  // their buffers outlive Ferry
  std::jthread cutter;
  ferry_comm comm = nullptr;
  ASSERT_TRUE(expect_ok(ferry_comm_dup(world, &comm)));
  work_until_it_fails(workloads, comm, recipe, [&] {
    if (!cuts) return;
    cutter = std::jthread([delay] {
      usleep(delay);
      shell("\"$RIG_LINK\" cut");
    });
  });

  // Two ranks against two: those of the first host have the lowest.
  const bool goes_on = (host_of(rank) == cut_host) == (cut_host == 0);
  ferry_comm survivors = nullptr;
  const ferry_status status = ferry_comm_shrink(world, &survivors);
  if (!goes_on) {
    expect_error(status, FERRY_ERR_TIMEOUT, "only [12] of the 4");
  } else if (expect_ok(status)) {
    EXPECT_EQ(ferry_size(survivors), cut_host == 0 ? 2 : 3);
    Workload& workload = workloads.emplace_back(
        survivors, recipe, [](const Casualty& casualty) { report_failure(casualty.text); });
    while (workload.operations() < options.operations && workload.run_round()) continue;
    expect_ok(ferry_barrier(survivors, nullptr));
  }

  // The link returns, and what was sent meanwhile may yet arrive.
  const auto meet = [&](const std::string& occasion) {
    const auto word_from = [&](int other) {
      return options.folder + "/" + occasion + std::to_string(other);
    };
    std::ofstream(word_from(rank)).close();
    for (int other = 0; other < ferry_size(world); ++other) {
      while (access(word_from(other).c_str(), F_OK) != 0) usleep(10'000);
    }
  };
  meet("shrunk");
  if (cutter.joinable()) {
    cutter.join();
    shell("\"$RIG_LINK\" mend");
  }
  meet("mended");
  const ferry_status left = ferry_finalize();
  if (left != FERRY_OK) expect_error(left, FERRY_ERR_TIMEOUT, "keep them allocated");
}

}  // namespace ranks
