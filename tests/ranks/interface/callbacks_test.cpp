// ferry_on_completion.
#include <ferry/callback.h>

#include <deque>
#include <future>

#include "fixture.hpp"

namespace ranks {
namespace {

using Callbacks = RankTest;

// Runs a function in the callback, and keeps what that gives.
class Completion {
 public:
  explicit Completion(ferry_request& request,
                      std::function<ferry_status(ferry_status)> then = std::identity())
      : task_(std::move(then)), outcome_(task_.get_future()) {
    const auto call = [](void* self, ferry_status status) {
      auto task = std::move(static_cast<Completion*>(self)->task_);
      task(status);
    };
    expect_ok(ferry_on_completion(&request, call, this));
    EXPECT_EQ(request, nullptr);
  }

  bool has_run() const {
    return outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  ferry_status await() { return outcome_.get(); }

 private:
  std::packaged_task<ferry_status(ferry_status)> task_;
  std::future<ferry_status> outcome_;
};

TEST_F(Callbacks, FinishManyCollectivesWhileTheCallerStaysOutside) {
  std::deque<Collective> collectives;
  std::deque<Completion> completions;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    ferry_request request = nullptr;
    expect_ok(collectives.emplace_back(comm, random_call(seed, size, 300 * KiB)).post(&request));
    completions.emplace_back(request);
  }
  for (size_t i = 0; i < collectives.size(); ++i) collectives[i].verify(completions[i].await());
}

TEST_F(Callbacks, AnUnfinishedRequestHoldsUpNoOther) {
  Receive late(comm, 8, left, 1);
  Completion of_late(late.request);
  Send send(comm, 8, right, 0);  // which may be over as it is posted
  Receive early(comm, 8, left, 0);
  ferry_request none = nullptr;
  for (ferry_request* request : {&send.request, &early.request, &none})
    expect_ok(Completion(*request).await());
  early.finish(8, left, 0);
  EXPECT_FALSE(of_late.has_run());
  barrier();
  Send(comm, 8, right, 1).finish();
  expect_ok(of_late.await());
  late.finish(8, left, 1);
}

TEST_F(Callbacks, MayCallFerry) {
  ferry_request request = nullptr;
  expect_ok(ferry_barrier(comm, &request));
  expect_ok(Completion(request, [&](ferry_status status) {
              check_blocking(comm, {.count = 100'000, .memory = Memory::host});
              expect_error(ferry_finalize(), FERRY_ERR_INVALID, "from a callback");
              return status;
            }).await());
}

TEST_F(Callbacks, GetTheFailureAndItsText) {
  Receive small(comm, 4, left, 0);
  Completion truncated(small.request, [](ferry_status status) {
    expect_error(status, FERRY_ERR_TRUNCATED, "8");
    return FERRY_OK;
  });
  Send(comm, 8, right, 0).finish();
  truncated.await();
}

TEST_F(Callbacks, TheCommunicatorCanBeDestroyedOnceTheRequestHasFinished) {
  for (int round = 0; round < 20; ++round) {
    ferry_comm copy = nullptr;
    ferry_request request = nullptr;
    expect_ok(ferry_comm_dup(comm, &copy));
    expect_ok(ferry_barrier(copy, &request));
    Completion completion(request);
    expect_ok(ferry_barrier(copy, nullptr));
    expect_ok(ferry_comm_destroy(copy));
    expect_ok(completion.await());
  }
}

TEST_F(Callbacks, BadArgumentsLeaveTheRequestWithTheCaller) {
  ferry_request request = nullptr;
  expect_ok(ferry_barrier(comm, &request));
  ferry_request stale = request;
  const auto nothing = [](void*, ferry_status) {};
  expect_invalid(ferry_on_completion(&request, nullptr, nullptr), "function");
  expect_invalid(ferry_on_completion(nullptr, nothing, nullptr), "request");
  expect_ok(ferry_wait(&request));
  expect_invalid(ferry_on_completion(&stale, nothing, nullptr), "request");
}

}  // namespace
}  // namespace ranks
