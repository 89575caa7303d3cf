// What holds for every kind of server.
#include <algorithm>
#include <array>
#include <csignal>
#include <numeric>
#include <random>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>
#include "../ranks/interface/allocations.hpp"
#include "../ranks/support/driver.hpp"

#include <csignal>

#include "fixture.hpp"

namespace ranks {
namespace {

constexpr double short_deadline = 0.05;
constexpr double long_deadline = 60;

void name_keys(const Reader& reader, const std::vector<uint64_t>& keys, Where where = {}) {
  expect_ok(ferry_pipe_prefetch(reader.pipe, keys.data(), keys.size()), where);
}

bool is_ready(const Reader& reader, double seconds) {
  int ready = -1;
  expect_ok(ferry_pipe_wait_for(reader.pipe, seconds, &ready));
  return ready == 1;
}

// PyTorch's pipe over [7, 8]: GetNext four times, Reset, GetNext, Terminate.
TEST_P(Pipes, GivesPyTorchsAnswers) {
  for (const size_t prefetch : {0U, 1U, 2U, unsigned{FERRY_PIPE_MAX_PREFETCH}}) {
    read_from({.lengths = {7, 8}}, prefetch, [](Reader& reader) {
      std::string answers;
      for (int step = 0; step < 5; ++step) {
        if (step == 4) reader.reset();
        expect_ok(reader.read(0));
        answers +=
            reader.item.kind == FERRY_ITEM_END ? "Stop " : std::to_string(reader.item.length) + " ";
      }
      EXPECT_EQ(answers, "7 8 Stop Stop 7 ");
    });
  }
}

TEST_P(Pipes, CarriesItemsOfAnyLength) {
  const std::vector<size_t> lengths = {0, 1, 487, 488, 489, 0, 4097, 33'000, 3 * MiB + 1, 2, 0};
  for (const bool map : {false, true}) {
    read_from({.map = map, .lengths = lengths}, 3, [&](Reader& reader) {
      for (uint64_t key = 0; key <= lengths.size(); ++key) reader.expect_read(key);
    });
    read_from({.map = map, .lengths = {}}, 1, [](Reader& reader) { reader.expect_read(0); });
  }
}

TEST_P(Pipes, KeepsAnItemThatDoesNotFit) {
  for (const bool map : {false, true}) {
    read_from({.map = map, .lengths = {900}}, 0, [](Reader& reader) {
      for (const size_t capacity : {0U, 899U}) {
        expect_error(reader.read(0, capacity), FERRY_ERR_TRUNCATED, "has 900 bytes");
        EXPECT_EQ(reader.item.length, 900U);
      }
      reader.expect_read(0);
      EXPECT_EQ(watch->reads, 1);
    });
  }
}

TEST_P(Pipes, AMapOutlivesAKeyOutOfRange) {
  read_from({.map = true}, 2, [](Reader& reader) {
    uint64_t length = 0;
    expect_ok(ferry_pipe_length(reader.pipe, &length));
    EXPECT_EQ(length, 5U);
    for (const uint64_t key : {4UL, 5UL, 0UL, UINT64_MAX, 4UL}) reader.expect_get(key);
  });
}

TEST_P(Pipes, RefusesRequestsOfTheWrongKindAndGoesOn) {
  uint64_t number = 0;
  read_from({.resettable = false}, 2, [&](Reader& reader) {
    expect_invalid(ferry_pipe_length(reader.pipe, &number), "iterator");
    expect_invalid(ferry_pipe_get(reader.pipe, 0, nullptr, 0, &reader.item), "iterator");
    expect_invalid(ferry_pipe_prefetch(reader.pipe, &number, 1), "iterator");
    expect_error(ferry_pipe_reset(reader.pipe), FERRY_ERR_UNSUPPORTED, "no reset");
    reader.expect_next(0);
  });
  read_from({.map = true, .resettable = false}, 2, [](Reader& reader) {
    int ready = 0;
    expect_invalid(ferry_pipe_next(reader.pipe, nullptr, 0, &reader.item), "map");
    name_keys(reader, {1, 2, 3});
    reader.reset();
    expect_invalid(ferry_pipe_wait_for(reader.pipe, 0, &ready), "ferry_pipe_prefetch");
    reader.expect_get(2);
  });
}

TEST_P(Pipes, RunsAheadByItsPrefetchAndResetDropsThose) {
  for (const bool map : {false, true}) {
    read_from({.map = map, .lengths = std::vector<size_t>(9, 2000)}, 3, [&](Reader& reader) {
      if (map) name_keys(reader, {0, 1, 2, 3, 4, 5, 6});
      eventually([] { return watch->reads == 3; });
      reader.expect_read(0);
      reader.expect_read(1);
      eventually([] { return watch->reads == 5; });
      reader.reset();
      for (uint64_t key = 0; key <= 9; ++key) reader.expect_read(key);
      EXPECT_EQ(watch->reads, 5 + 9);
    });
  }
}

TEST_P(Pipes, ReadsOutOfTurnCostNoNamedKey) {
  read_from({.map = true}, 2, [](Reader& reader) {
    uint64_t length = 0;
    name_keys(reader, {4, 2, 0, 1});
    EXPECT_TRUE(is_ready(reader, long_deadline));
    reader.expect_get(3);
    expect_ok(ferry_pipe_length(reader.pipe, &length));
    for (const uint64_t key : {4U, 2U, 0U, 1U}) reader.expect_get(key);
    EXPECT_EQ(watch->reads, 5);
  });
}

TEST_P(Pipes, ASourcesErrorComesInItsTurnWithItsText) {
  const std::tuple<Fault, ferry_status, const char*> faults[] = {
      {Fault::error, FERRY_ERR_UNSUPPORTED, "source's (next|get) failed: record 3 is torn"},
      {Fault::bare_status, FERRY_ERR_SYSTEM, "it returned FERRY_ERR_TRUNCATED"},
      {Fault::throws, FERRY_ERR_SYSTEM, "thrown by the source"},
      {Fault::null_data, FERRY_ERR_INVALID, "length 9 whose data is NULL"},
      {Fault::absurd_length, FERRY_ERR_INVALID, "negative"},
      {Fault::bad_kind, FERRY_ERR_INVALID, "item of kind"},
      {Fault::needs_reset, FERRY_ERR_INVALID, "needs a reset|item of kind 3"}};
  for (const auto& fault : faults) {
    for (const bool map : {false, true}) {
      read_from({.map = map, .fault = std::get<0>(fault)}, 4, [&](Reader& reader) {
        if (map) name_keys(reader, {0, 1, 2, 3, 4});
        for (uint64_t key = 0; key < 3; ++key) reader.expect_read(key);
        for (int repeat = 0; repeat < 7; ++repeat) {
          expect_error(reader.read(3), std::get<1>(fault), std::get<2>(fault));
        }
        if (map) reader.expect_get(4);
        EXPECT_EQ(watch->reads, map ? 11 : 4);
        reader.reset();
        for (uint64_t key = 0; key <= 5; ++key) reader.expect_read(key);
      });
    }
  }
}

TEST_P(Pipes, ReportsErrorsOfCloneResetAndLength) {
  const Script uncopyable{.fault = Fault::error, .faulty_step = Step::clone};
  Reader unopened{uncopyable};
  const ferry_status status = open(unopened, nullptr);
  if (is_reader()) {
    expect_error(status, FERRY_ERR_UNSUPPORTED, "clone failed: record 3");
    EXPECT_TRUE(unopened.pipe == nullptr && watch->closes == 0);
  } else {
    expect_ok(status);
  }
  read_from({.fault = Fault::error, .faulty_step = Step::reset}, 2, [](Reader& reader) {
    expect_error(ferry_pipe_reset(reader.pipe), FERRY_ERR_UNSUPPORTED, "reset failed: record 3");
    expect_error(reader.read(0), FERRY_ERR_UNSUPPORTED, "reset failed");
    watch->released = true;
    reader.reset();
    reader.expect_next(0);
  });
  read_from({.map = true, .fault = Fault::error, .faulty_step = Step::length}, 2,
            [](Reader& reader) {
              uint64_t length = 0;
              expect_error(ferry_pipe_length(reader.pipe, &length), FERRY_ERR_UNSUPPORTED,
                           "length failed");
            });
}

TEST_P(Pipes, ALateItemTimesOutAndIsNotLost) {
  for (const Fault fault : {Fault::not_ready, Fault::blocks}) {
    for (const bool map : {false, true}) {
      read_from({.map = map, .fault = fault, .faulty_key = 0}, map ? 0 : 2, [&](Reader& reader) {
        expect_ok(ferry_pipe_set_timeout(reader.pipe, short_deadline));
        expect_error(
            reader.read(0), FERRY_ERR_TIMEOUT,
            "(next|get) on a pipe timed out after 0.05 s.*(its thread|its process|rank 1)");
        EXPECT_TRUE(map || !is_ready(reader, 0));
        eventually([&] { return watch->refusals >= (fault == Fault::blocks ? 1 : 3); });
        expect_ok(ferry_pipe_set_timeout(reader.pipe, long_deadline));
        watch->released = true;
        reader.expect_read(0);
        reader.expect_read(1);
      });
    }
  }
}

TEST_P(Pipes, TimeSpentSuspendedDoesNotCount) {
  read_from({.fault = Fault::not_ready, .faulty_key = 0}, 2, [&](Reader& reader) {
    expect_ok(ferry_pipe_set_timeout(reader.pipe, 2));
    const pid_t own = getpid();
    const pid_t scheduler = fork();
    if (scheduler == 0) {
      usleep(100'000);
      kill(own, SIGSTOP);
      sleep(2);
      kill(own, SIGCONT);
      usleep(100'000);
      watch->released = true;
      _exit(0);
    }
    reader.expect_read(0);
    waitpid(scheduler, nullptr, 0);
  });
}

TEST_P(Pipes, ResetAndCloseOvertakeASourceThatIsNeverReady) {
  for (const bool reset : {false, true}) {
    read_from({.fault = Fault::not_ready, .faulty_key = 0}, 2, [&](Reader& reader) {
      eventually([] { return watch->refusals > 0; });
      if (!reset) return;
      reader.reset();
      reader.expect_next(0);
    });
  }
}

TEST_P(Pipes, ResetOvertakesAnyNumberOfReadsThatTimedOut) {
  read_from({.map = true, .fault = Fault::not_ready, .faulty_key = 0}, 1, [](Reader& reader) {
    expect_ok(ferry_pipe_set_timeout(reader.pipe, 0));
    for (uint64_t key = 0; key < 5; ++key) expect_error(reader.read(key), FERRY_ERR_TIMEOUT);
    expect_ok(ferry_pipe_set_timeout(reader.pipe, long_deadline));
    reader.reset();
    for (const uint64_t key : {4U, 0U}) reader.expect_get(key);
  });
}

TEST_P(Pipes, ResetsThatTimeOutStillTakeEffect) {
  read_from({.fault = Fault::blocks, .faulty_key = 0}, 1, [](Reader& reader) {
    eventually([] { return watch->refusals > 0; });
    expect_ok(ferry_pipe_set_timeout(reader.pipe, 0));
    for (int repeat = 0; repeat < 5; ++repeat) {
      expect_error(ferry_pipe_reset(reader.pipe), FERRY_ERR_TIMEOUT, "reset on a pipe");
      expect_error(reader.read(0), FERRY_ERR_TIMEOUT, "next on a pipe");
    }
    expect_ok(ferry_pipe_set_timeout(reader.pipe, long_deadline));
    watch->released = true;
    EXPECT_TRUE(is_ready(reader, long_deadline));
    reader.epoch = watch->resets;
    EXPECT_GT(reader.epoch, 0);
    reader.expect_next(0);
  });
}

TEST_P(Pipes, CloseGivesUpOnASourceThatNeverReturns) {
  const auto body = [](Reader& reader) {
    eventually([] { return watch->refusals > 0; });
    expect_ok(ferry_pipe_set_timeout(reader.pipe, short_deadline));
    expect_error(reader.close(), FERRY_ERR_TIMEOUT, "close on a pipe");
    if (GetParam() == Server::process) {
      EXPECT_NE(kill(watch->server_pid, 0), 0);
    } else {
      watch->released = true;
      eventually([] { return watch->closes == 1; });
    }
  };
  read_from({.fault = Fault::blocks, .faulty_key = 0}, 2, body, FERRY_ERR_PEER_LOST);
}

TEST_P(Pipes, RefusesASecondCallWhileOneIsWaiting) {
  read_from({.fault = Fault::blocks, .faulty_key = 0}, 0, [](Reader& reader) {
    std::thread first([&] { reader.expect_next(0); });
    eventually([] { return watch->refusals > 0; });
    expect_invalid(ferry_pipe_reset(reader.pipe), "in use");
    expect_invalid(ferry_pipe_close(reader.pipe), "in use");
    if (world != nullptr)
      expect_ok(ferry_comm_set_stream(world, nullptr));  // needs the library's lock
    watch->released = true;
    first.join();
  });
}

TEST_P(Pipes, AllocatesNothingOnceWarm) {
  if (RANKS_SANITIZED) GTEST_SKIP() << "a sanitizer has its own malloc";
  for (const bool map : {false, true}) {
    read_from({.map = map, .lengths = std::vector<size_t>(50, 3000)}, 3, [&](Reader& reader) {
      std::array<uint8_t, 3000> buffer{};
      std::array<uint64_t, 50> keys{};
      std::iota(keys.begin(), keys.end(), 0);
      const auto allocations_in_an_epoch = [&] {
        const uint64_t before = allocations_by_this_thread() + watch->server_allocations;
        reader.reset();
        if (map) expect_ok(ferry_pipe_prefetch(reader.pipe, keys.data(), keys.size()));
        for (const uint64_t key : keys) {
          expect_ok(map ? ferry_pipe_get(reader.pipe, key, buffer.data(), 3000, &reader.item)
                        : ferry_pipe_next(reader.pipe, buffer.data(), 3000, &reader.item));
        }
        return allocations_by_this_thread() + watch->server_allocations - before;
      };
      // When the pools of messages are warm depends on how the two sides interleave.
      allocations_in_an_epoch();
      uint64_t allocations = 1;
      for (int left = 20; left > 0 && allocations > 0; --left)
        allocations = allocations_in_an_epoch();
      EXPECT_EQ(allocations, 0U);
    });
  }
}

TEST_P(Pipes, WritesAfterTheStreamsEarlierWork) {
  if (default_memory != Memory::device) GTEST_SKIP() << "needs --memory=device";
  read_from({.lengths = {5000}}, 1, [](Reader& reader) {
    const Buffer stale(pattern(5000, 0));
    const Buffer target(blank(5000));
    void* const stream = driver::create_stream();
    expect_ok(ferry_pipe_set_stream(reader.pipe, stream));
    EXPECT_TRUE(is_ready(reader, long_deadline));
    driver::copy_late(target.data(), stale.data(), 5000, stream);
    expect_ok(ferry_pipe_next(reader.pipe, target.data(), 5000, &reader.item));
    driver::synchronize(stream);
    target.expect(reader.script.item(0));
    driver::destroy_stream(stream);
  });
}

// The model is a list, with a position in it: prefetch and hints must change nothing.
void follow_the_model(Reader& reader, std::mt19937& random) {
  const std::vector<size_t>& lengths = reader.script.lengths;
  const bool map = reader.script.map;
  const auto any_key = [&] { return random() % (lengths.size() + 1); };
  uint64_t position = 0;
  std::vector<uint64_t> named;
  for (int step = 0; step < 120 && !testing::Test::HasFailure(); ++step) {
    const uint64_t action = random() % 16;
    const uint64_t key = !map ? position : named.empty() || action % 4 == 3 ? any_key() : named[0];
    if (action == 0) {
      reader.reset();
      position = 0;
      named.clear();
    } else if (action <= 3 && key < lengths.size() && lengths[key] > 0) {
      expect_error(reader.read(key, random() % lengths[key]), FERRY_ERR_TRUNCATED);
    } else if (action <= 6 && map) {
      std::vector<uint64_t> keys(random() % 5);
      std::generate(keys.begin(), keys.end(), any_key);
      name_keys(reader, keys);
      named.insert(named.end(), keys.begin(), keys.end());
    } else if (action == 7 && !map) {
      is_ready(reader, 0);
    } else {
      reader.expect_read(key);
      position = std::min(position + 1, lengths.size());
      if (!named.empty() && random() % 8 != 0) named.erase(named.begin());
    }
  }
}

TEST_P(Pipes, FollowsAModelUnderRandomCalls) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    Script script{.map = seed % 2 == 0, .lengths = std::vector<size_t>(random() % 20)};
    for (size_t& length : script.lengths) length = random() % (size_t{1} << random() % 17);
    read_from(script, random() % 6, [&](Reader& reader) { follow_the_model(reader, random); });
  }
}

std::string name_of(const testing::TestParamInfo<Server>& server) {
  return std::array{"thread", "process", "rank"}.at(server.index);
}

INSTANTIATE_TEST_SUITE_P(In, Pipes, testing::Values(Server::thread, Server::process, Server::rank),
                         name_of);

}  // namespace
}  // namespace ranks
