// Threads that get in each other's way, and a thread that is cancelled.
#include <ferry/alloc.h>
#include <ferry/debug.h>
#include <ferry/interop.h>
#include <ferry/lists.h>
#include <pthread.h>

#include <thread>

#include "job.hpp"

namespace ranks {
namespace {

DECLARE_JOB("Threads", .ranks = 2);

// Rank 0 misbehaves while rank 1 holds its calls up.
class Threads : public testing::Test {
 protected:
  void await_unfinished(const std::string& call) const {
    std::array<char, 1024> calls{};
    while (!matches(calls.data(), call + " .*unfinished")) {
      expect_ok(ferry_recent_calls(job.world, calls.data(), calls.size(), nullptr));
    }
  }
  ferry_status add_up(int32_t& value, ferry_request* request = nullptr) const {
    return ferry_all_reduce(job.world, &value, &value, 1, FERRY_INT32, FERRY_SUM, request);
  }
  void release_peer() const { expect_ok(ferry_send(job.world, "", 1, FERRY_BYTE, 1, 9)); }
  void await_release() const {
    char byte = 0;
    expect_ok(ferry_recv(job.world, &byte, 1, FERRY_BYTE, 0, 9, nullptr));
  }

  const Job job;
};

TEST_F(Threads, ASecondCollectiveOnOneCommunicatorIsInvalid) {
  int32_t value = 1 + job.rank;
  if (job.rank == 1) {
    await_release();
    expect_ok(add_up(value));
  } else {
    std::jthread first([&] { expect_ok(add_up(value)); });
    await_unfinished("all_reduce");
    int32_t other = 100;
    const ferry_tensor tensor{&other, 1, FERRY_INT32, 0, {}, {}, 0};
    ferry_request request = nullptr;
    ferry_comm child = nullptr;
    expect_invalid(add_up(other), "another thread");
    expect_invalid(add_up(other, &request), "another thread");
    expect_invalid(ferry_all_reduce_coalesced(job.world, &tensor, 1, FERRY_SUM, nullptr),
                   "another thread");
    expect_invalid(ferry_comm_dup(job.world, &child), "another thread");
    expect_invalid(ferry_comm_shrink(job.world, &child), "another thread");
    release_peer();
  }
  EXPECT_EQ(value, 3);
  check_blocking(job.world, {});
}

DECLARE_JOB("Threads.OneThreadsDeadlineIsNotAnothers", .ranks = 2, .loses_ranks = true);
TEST_F(Threads, OneThreadsDeadlineIsNotAnothers) {
  ferry_comm doomed = job.duplicate();
  char byte = 0;
  if (job.rank == 1) {
    await_release();
    expect_ok(ferry_send(job.world, "y", 1, FERRY_BYTE, 0, 0));
    return;
  }
  const std::jthread hasty([&] {
    await_unfinished("recv");
    expect_ok(ferry_set_thread_timeout(1.2));
    expect_error(ferry_barrier(doomed, nullptr), FERRY_ERR_TIMEOUT, "after 1.2 s");
    expect_ok(ferry_set_thread_timeout(0));
    release_peer();
  });
  expect_ok(ferry_recv(job.world, &byte, 1, FERRY_BYTE, 1, 0, nullptr));
}

TEST_F(Threads, ARequestThatAnotherThreadWaitsForIsInvalid) {
  char byte = 'x';
  if (job.rank == 1) {
    await_release();
    expect_ok(ferry_send(job.world, "y", 1, FERRY_BYTE, 0, 0));
    return;
  }
  ferry_request request = nullptr;
  expect_ok(ferry_irecv(job.world, &byte, 1, FERRY_BYTE, 1, 0, nullptr, &request));
  ferry_request same = request;
  std::jthread waiter([&] {
    // The other thread's test can get in first.
    while (request != nullptr) EXPECT_NE(ferry_wait(&request), FERRY_ERR_SYSTEM);
  });
  int done = 0;
  size_t index = 0;
  while (ferry_test(&same, &done) == FERRY_OK) std::this_thread::yield();
  expect_invalid(ferry_cancel(&same, &done), "another thread");
  expect_invalid(ferry_wait(&same), "another thread");
  expect_invalid(ferry_wait_any(&same, 1, &index), "another thread");
  expect_invalid(ferry_wait_all(&same, 1), "another thread");
  release_peer();
  waiter.join();
  EXPECT_EQ(byte, 'y');
}

TEST_F(Threads, ABufferInUseCannotBeFreed) {
  constexpr size_t bytes = MiB;
  const Bytes data = pattern(bytes, 0);
  void* buffer = nullptr;
  ASSERT_TRUE(expect_ok(ferry_alloc(2 * bytes, &buffer)));
  uint8_t* const half = static_cast<uint8_t*>(buffer) + bytes;
  for (const bool collective : {false, true}) {
    std::fill_n(half, bytes, 0);
    ferry_request request = nullptr;
    if (job.rank == 0) {
      std::copy(data.begin(), data.end(), half);
      expect_ok(collective ? ferry_broadcast(job.world, half, bytes, FERRY_BYTE, 0, &request)
                           : ferry_isend(job.world, half, bytes, FERRY_BYTE, 1, 0, &request));
      expect_invalid(ferry_free(buffer), "in use");
      release_peer();
      expect_ok(ferry_wait(&request));
    } else {
      await_release();
      expect_ok(collective ? ferry_broadcast(job.world, half, bytes, FERRY_BYTE, 0, nullptr)
                           : ferry_recv(job.world, half, bytes, FERRY_BYTE, 0, 0, nullptr));
    }
    EXPECT_TRUE(std::equal(data.begin(), data.end(), half));
  }
  expect_ok(ferry_free(buffer));
}

// The cancellation is pending through a long wait, and through calls that wake a sleeping peer.
TEST_F(Threads, ACancellationTakesEffectAfterTheCall) {
  const Buffer message(blank(MiB));
  const auto work = [&] {
    int32_t value = 1;
    int failures = 0;
    for (int round = 0; round < 4; ++round) {
      for (const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
           job.rank == round % 2 && std::chrono::steady_clock::now() < until;) {
        std::this_thread::yield();  // a sleep would be a cancellation point
      }
      failures += add_up(value) != FERRY_OK;
      failures += ferry_broadcast(job.world, message.data(), MiB, FERRY_BYTE, round % 2, nullptr) !=
                  FERRY_OK;
    }
    ferry_comm child = nullptr;
    failures += ferry_comm_dup(job.world, &child) != FERRY_OK;
    return failures == 0 && value == 16;
  };
  bool worked = false;
  bool outlived_cancellation = false;
  std::thread([&] {
    pthread_cancel(pthread_self());
    worked = work();
    pthread_testcancel();
    outlived_cancellation = true;
  }).join();
  EXPECT_TRUE(worked);
  EXPECT_FALSE(outlived_cancellation);
}

}  // namespace
}  // namespace ranks
