// A server with several clients, and ranks that go away.
#include <csignal>
#include <thread>

#include "fixture.hpp"

namespace ranks {
namespace {

class Several : public testing::Test {
 protected:
  void SetUp() override {
    if (world == nullptr || ferry_size(world) < 3) GTEST_SKIP() << "needs 3 ranks or more";
    rank = reader.client = ferry_rank(world);
    expect_ok(ferry_barrier(world, nullptr));
    clear_watch();
  }

  ferry_status serve(const ferry_pipe_options* options = nullptr) {
    const ferry_source source = script.functions();
    return ferry_pipe_serve(world, &source, &script, options);
  }
  ferry_status open() { return ferry_pipe_open_rank(world, nullptr, &reader.pipe); }

  // Prefetched items may still come first.
  void expect_failure(ferry_status status, const std::string& text, Where where = {}) {
    eventually([&] { return reader.read(0) != FERRY_OK; }, where);
    expect_error(reader.read(0), status, text, where);
    expect_error(reader.close(), status, text, where);
  }

  static constexpr int server = 1;
  int rank = 0;
  Script script;
  Reader reader{script};
};

TEST_F(Several, EachClientHasItsOwnCopyAndTheUsersMessagesAreUntouched) {
  const int size = ferry_size(world);
  int sent = rank, received = -1;
  ferry_request request = nullptr;
  expect_ok(ferry_irecv(world, &received, 1, FERRY_INT32, FERRY_ANY_SOURCE, FERRY_ANY_TAG, nullptr,
                        &request));
  if (rank == server) {
    expect_ok(serve());
    EXPECT_EQ(watch->closes, size - 1);
  } else if (expect_ok(open())) {
    for (int epoch = 0; epoch <= rank; ++epoch) {
      for (uint64_t key = 0; key < uint64_t(5 - epoch % 5); ++key) reader.expect_next(key);
      reader.reset();
    }
    expect_ok(reader.close());
  }
  expect_ok(ferry_send(world, &sent, 1, FERRY_INT32, (rank + 1) % size, 0));
  expect_ok(ferry_wait(&request));
  EXPECT_EQ(received, (rank + size - 1) % size);
}

TEST_F(Several, NeitherAnIdleNorAWaitingClientHoldsUpTheRest) {
  script.lengths = {MiB, MiB, MiB, 4};
  script.fault = Fault::not_ready;
  script.faulty_key = 1;
  if (rank == server) return void(expect_ok(serve()));
  expect_ok(open());
  if (rank == 0) eventually([] { return watch->closes == ferry_size(world) - 2; });
  if (rank == 0) watch->released = true;
  for (uint64_t key = 0; key <= 4; ++key) reader.expect_next(key);
  expect_ok(reader.close());
}

TEST_F(Several, ExactlyOneMustServe) {
  expect_error(open(), FERRY_ERR_MISMATCH, "0 members");
  expect_error(rank < 2 ? serve() : open(), FERRY_ERR_MISMATCH, "2 members");
}

TEST_F(Several, AServerGivesUpOnClientsThatStaySilent) {
  const std::string text = "server timed out after 0.2 s.*rank [0-9]";
  if (rank == server) {
    ferry_pipe_options options = FERRY_PIPE_OPTIONS_INIT;
    options.timeout_seconds = 0.2;
    expect_error(serve(&options), FERRY_ERR_TIMEOUT, text);
    EXPECT_EQ(watch->closes, watch->clones);
  }
  // On a busy machine the deadline may pass before the pipe is open.
  const ferry_status opened = rank == server ? FERRY_OK : open();
  if (opened != FERRY_OK) expect_error(opened, FERRY_ERR_PEER_LOST, text);
  expect_ok(ferry_barrier(world, nullptr));
  if (reader.pipe != nullptr) expect_failure(FERRY_ERR_PEER_LOST, text);
}

// Each of these ends its job, so they are disabled unless they are named.
class Ending : public Several {
 protected:
  static void die_once_all_are_open() {
    eventually([] { return watch->resets == ferry_size(world) - 1; });
    give_verdict(!HasFailure());
    raise(SIGKILL);
  }
  void open_and_say_so() {
    expect_ok(open());
    ++watch->resets;
  }
};

TEST_F(Ending, DISABLED_TheServerDies) {
  if (rank == server) {
    std::thread(die_once_all_are_open).detach();
    serve();
  }
  open_and_say_so();
  expect_failure(FERRY_ERR_PEER_LOST, "rank 1\\b");
}

TEST_F(Ending, DISABLED_AClientDies) {
  if (rank == server) {
    expect_error(serve(), FERRY_ERR_PEER_LOST, "rank 2\\b");
    EXPECT_EQ(watch->closes, ferry_size(world) - 1);
    return;
  }
  open_and_say_so();
  if (rank == 2) die_once_all_are_open();
  expect_failure(FERRY_ERR_PEER_LOST, "rank 2\\b");
}

TEST_F(Ending, DISABLED_APipeIsLeftOpenAtFinalize) {
  ferry_pipe_options options = FERRY_PIPE_OPTIONS_INIT;
  options.timeout_seconds = 1;
  if (rank == server) {
    expect_error(serve(&options), FERRY_ERR_TIMEOUT, "timed out");
  } else {
    open();
  }
  expect_ok(ferry_finalize());
  world = nullptr;
  if (reader.pipe != nullptr) expect_failure(FERRY_ERR_PEER_LOST, "finalized|server timed out");
}

}  // namespace
}  // namespace ranks
