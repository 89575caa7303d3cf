// Time that a job spends stopped does not count against its deadlines.
#include <ferry/preempt.h>

#include <csignal>
#include <thread>

#include "forks.hpp"

namespace start_test {
namespace {

constexpr unsigned deadline_seconds = 3;

// For longer than the deadline. What they wait for comes only when they have had time to give up.
void suspend(const std::list<Fork>& forks, unsigned seconds = deadline_seconds) {
  usleep(300'000);
  for (const Fork& fork : forks) fork.signal(SIGSTOP);
  sleep(seconds);
  for (const Fork& fork : forks) fork.signal(SIGCONT);
  usleep(200'000);
}

TEST(Suspension, OfAStart) {
  const Port port;
  const Folder folder;
  const Counter waiting;
  const Counter resumed;
  const auto forks = start_ranks(6, [&](int which) {
    const int rank = which % 3;
    const bool tcp = which < 3;
    const std::string url = tcp ? port.url() : "file://" + folder.path + "/f";
    const ferry_options options = arriving_within(deadline_seconds);
    ++*waiting;
    if (rank == 2) resumed.await(1);
    ferry_comm world = nullptr;
    check_and_finalize(ferry_init_url(url.c_str(), rank, 3, &options, &world), world, rank, 3,
                       tcp ? "tcp" : "file");
  });
  waiting.await(6);
  suspend(forks);
  ++*resumed;
}

TEST(Suspension, OfAWaitInEachKindOfStore) {
  const Folder folder;
  const Counter waiting;
  const Counter resumed;
  const auto forks = start_ranks(3, [&](int kind) {
    ferry_store store = nullptr;
    expect_ok(kind == 0   ? ferry_store_open_memory(&store)
              : kind == 1 ? ferry_store_open_file((folder.path + "/f").c_str(), nullptr, &store)
                          : ferry_store_serve_tcp("127.0.0.1", 0, nullptr, &store));
    expect_ok(ferry_store_set_timeout(store, deadline_seconds));
    std::thread writer([&] {
      resumed.await(1);
      expect_ok(ferry_store_set(store, "key", "", 0));
    });
    ++*waiting;
    const char* key = "key";
    expect_ok(ferry_store_wait(store, &key, 1));
    writer.join();
    expect_ok(ferry_store_close(store));
  });
  waiting.await(3);
  suspend(forks);
  ++*resumed;
}

TEST(Suspension, OfAnAgreementToStop) {
  const Port port;
  const Counter stage;
  const auto forks = start_ranks(2, [&](int rank) {
    set_variables({{"FERRY_TIMEOUT", "5"}});
    const ferry_options options = arriving_within(60);
    ferry_comm world = nullptr;
    expect_ok(ferry_init_url(port.url().c_str(), rank, 2, &options, &world));
    if (rank == 1) stage.await(2);
    expect_ok(ferry_preempt_enable(FERRY_NO_SIGNAL));
    expect_ok(ferry_preempt_notify(0));
    ++*stage;
    int reached = 0;
    for (int64_t step = 0; reached == 0 && expect_ok(ferry_reached_sync_point(step, &reached));)
      ++step;
    expect_ok(ferry_finalize());
  });
  stage.await(1);
  suspend(forks, 5);
  ++*stage;
}

}  // namespace
}  // namespace start_test
