// Arguments, and what a pipe's child may and may not take from its parent.
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <thread>

#include "fixture.hpp"

namespace ranks {
namespace {

class Local : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_reader()) GTEST_SKIP() << "runs on the reading rank alone";
    clear_watch();
  }
  void TearDown() override { expect_ok(reader.close()); }

  void open_process(size_t prefetch = 0) {
    const ferry_source source = script.functions();
    const ferry_pipe_options options = with_prefetch(prefetch);
    expect_ok(ferry_pipe_open_process(&source, &script, &options, &reader.pipe));
  }

  void expect_lost(const std::string& how, Where where = {}) {
    const std::string text = "process " + std::to_string(watch->server_pid) + " " + how;
    expect_error(reader.read(0), FERRY_ERR_PEER_LOST, text, where);
    expect_error(ferry_pipe_reset(reader.pipe), FERRY_ERR_PEER_LOST, text, where);
    expect_error(reader.close(), FERRY_ERR_PEER_LOST, text, where);
    EXPECT_NE(kill(watch->server_pid, 0), 0) << "it has not been reaped";
  }

  Script script;
  Reader reader{script};
};

TEST_F(Local, RefusesBadSourcesAndOptions) {
  const auto open = [&](const ferry_source* source, const ferry_pipe_options* options = nullptr) {
    return ferry_pipe_open_thread(source, &script, options, &reader.pipe);
  };
  const auto open_changed = [&](auto change) {
    ferry_source source = script.functions();
    ferry_pipe_options options = FERRY_PIPE_OPTIONS_INIT;
    change(source, options);
    return open(&source, &options);
  };
  const ferry_source map = Script{.map = true}.functions();
  expect_invalid(open(nullptr), "source");
  expect_invalid(ferry_pipe_open_process(&map, &script, nullptr, nullptr), "pipe");
  expect_invalid(open_changed([](auto& source, auto&) { source.size = 0; }), "source->size");
  expect_invalid(open_changed([](auto& source, auto&) { source.next = nullptr; }), "either");
  expect_invalid(open_changed([&](auto& source, auto&) { source.get = map.get; }), "either");
  expect_invalid(open_changed([&](auto& source, auto&) { source.length = map.length; }), "length");
  expect_invalid(open_changed([](auto& source, auto&) { source.clone = nullptr; }), "clone");
  expect_invalid(open_changed([](auto&, auto& options) { options.size = 8; }), "options->size");
  expect_invalid(open_changed([](auto&, auto& options) { options.prefetch = 1025; }), "prefetch");
  expect_invalid(open_changed([](auto&, auto& options) { options.timeout_seconds = NAN; }),
                 "timeout_seconds");
  expect_invalid(ferry_pipe_open_rank(nullptr, nullptr, &reader.pipe), "comm|not running");
  expect_invalid(ferry_pipe_serve(nullptr, &map, &script, nullptr), "comm|not running");
}

TEST_F(Local, AnItemBeyondTheLimitOnFilesNamesIt) {
  script.lengths = {5, 70'000, 9};
  script.on_clone = [] {
    const rlimit limit{50'000, 50'000};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  open_process();
  reader.expect_next(0);
  expect_error(reader.read(1), FERRY_ERR_SYSTEM, "needs a file of [0-9]+ bytes.*ulimit -f.*50000");
  reader.reset();
  reader.expect_next(0);
}

TEST_F(Local, ALimitThatLeavesNoRoomForAnErrorIsNamedToo) {
  script.on_clone = [] {
    const rlimit limit{0, 0};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  open_process();
  expect_error(reader.read(0), FERRY_ERR_SYSTEM, "ulimit -f");
  expect_error(reader.close(), FERRY_ERR_SYSTEM, "ulimit -f");
}

TEST_F(Local, RefusesBadCallsAndLosesNothing) {
  open_process(2);
  int ready = 0;
  expect_invalid(ferry_pipe_next(nullptr, nullptr, 0, &reader.item), "pipe");
  expect_invalid(ferry_pipe_next(reader.pipe, nullptr, 8, &reader.item), "buffer");
  expect_invalid(ferry_pipe_next(reader.pipe, &ready, SIZE_MAX, &reader.item), "capacity");
  expect_invalid(ferry_pipe_next(reader.pipe, nullptr, 0, nullptr), "item");
  expect_invalid(ferry_pipe_length(reader.pipe, nullptr), "length");
  expect_invalid(ferry_pipe_prefetch(reader.pipe, nullptr, 1), "keys");
  expect_invalid(ferry_pipe_wait_for(reader.pipe, -1, &ready), "seconds");
  expect_invalid(ferry_pipe_wait_for(reader.pipe, 0, nullptr), "ready");
  expect_invalid(ferry_pipe_set_timeout(reader.pipe, NAN), "seconds");
  reader.expect_next(0);
  ferry_pipe stale = reader.pipe;
  expect_ok(reader.close());
  expect_invalid(ferry_pipe_close(stale), "pipe");
}

TEST_F(Local, AChildNeedsNoCloneAndLeavesTheStateAlone) {
  ferry_source counter{};
  counter.size = sizeof counter;
  counter.next = [](void* count, ferry_item* item) {
    ++*static_cast<int*>(count);
    item->data = count;
    item->length = sizeof(int);
    return FERRY_OK;
  };
  int count = 40, got = 0;
  expect_ok(ferry_pipe_open_process(&counter, &count, nullptr, &reader.pipe));
  for (const int expected : {41, 42}) {
    expect_ok(ferry_pipe_next(reader.pipe, &got, sizeof got, &reader.item));
    EXPECT_EQ(got, expected);
  }
  EXPECT_EQ(count, 40);
}

TEST_F(Local, ClosingLeavesNoDescriptorOrMapping) {
  const size_t descriptors = open_descriptors();
  open_process(2);
  reader.expect_next(0);
  EXPECT_GT(mapped_bytes("ferry-pipe "), 0U);
  expect_ok(reader.close());
  EXPECT_NE(kill(watch->server_pid, 0), 0);
  EXPECT_LE(open_descriptors(), descriptors);
  EXPECT_EQ(mapped_bytes("ferry-pipe "), 0U);
}

TEST_F(Local, AKilledChildIsLost) {
  script.fault = Fault::blocks;
  script.faulty_key = 1;
  open_process(2);
  eventually([] { return watch->refusals > 0; });
  kill(watch->server_pid, SIGKILL);
  reader.expect_next(0);
  expect_lost("was killed by signal 9");
}

TEST_F(Local, ACrashRunsNoneOfTheParentsHandlers) {
  script.fault = Fault::crashes;
  script.faulty_key = 0;
  struct sigaction handler {
  }, before{};
  handler.sa_handler = [](int) { _exit(9); };
  sigaction(SIGSEGV, &handler, &before);
  open_process();
  sigaction(SIGSEGV, &before, nullptr);
  expect_lost("was killed by signal 11");
}

TEST_F(Local, AnExitRunsNoneOfTheParentsHandlers) {
  ASSERT_EQ(std::atexit([] { watch->released = watch->released || getpid() == watch->server_pid; }),
            0);
  script.fault = Fault::exits;
  script.faulty_key = 0;
  open_process();
  expect_lost("has exited with status 3");
  EXPECT_FALSE(watch->released);
}

TEST_F(Local, ADeathIsSeenWhereChildrenAreIgnored) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  open_process();
  kill(watch->server_pid, SIGKILL);
  eventually([] { return kill(watch->server_pid, 0) != 0; });
  expect_lost("has ended");
  std::signal(SIGCHLD, before);
}

TEST_F(Local, AChildOutlastsItsOpenersThreadAndTheJobsSignals) {
  std::thread([&] { open_process(); }).join();
  for (const int number : {SIGTERM, SIGUSR1, SIGINT}) kill(watch->server_pid, number);
  for (uint64_t key = 0; key <= 5; ++key) reader.expect_next(key);
}

TEST_F(Local, AChildHoldsNoSocketOrWritingEndOpen) {
  std::array<int, 2> sockets{}, fifo{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()), 0);
  ASSERT_EQ(pipe(fifo.data()), 0);
  ASSERT_EQ(write(fifo[1], "x", 1), 1);
  script.on_clone = [&] {
    char letter = 0;
    watch->released = read(fifo[0], &letter, 1) == 1 && write(sockets[1], "y", 1) < 0;
  };
  open_process();
  EXPECT_TRUE(watch->released);
  for (const std::array<int, 2>& ends : {sockets, fifo}) {
    close(ends[1]);
    pollfd reading{ends[0], POLLIN, 0};
    EXPECT_TRUE(poll(&reading, 1, 0) == 1 && (reading.revents & POLLHUP) != 0);
    close(ends[0]);
  }
}

TEST_F(Local, AChildCannotUseItsParentsPipesOrFerry) {
  open_process();
  ferry_pipe first = reader.pipe;
  script.on_clone = [&] {
    watch->released = ferry_pipe_reset(first) == FERRY_ERR_INVALID &&
                      ferry_barrier(world, nullptr) == FERRY_ERR_INVALID;
  };
  open_process();
  EXPECT_TRUE(watch->released);
  expect_ok(ferry_pipe_close(first));
}

TEST_F(Local, AChildDiesWithItsParent) {
  script.fault = Fault::blocks;
  script.faulty_key = 0;
  const pid_t parent = fork();
  if (parent == 0) {
    open_process(1);
    eventually([] { return watch->refusals > 0; });
    raise(SIGKILL);
  }
  ASSERT_EQ(waitpid(parent, nullptr, 0), parent);
  ASSERT_GT(watch->refusals, 0);
  eventually([] {
    const std::string status = read_file("/proc/" + std::to_string(watch->server_pid) + "/stat");
    return !matches(status, "\\) [RSD] ");
  });
}

}  // namespace
}  // namespace ranks
