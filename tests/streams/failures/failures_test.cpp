// Whatever goes wrong, the stream drains, outputs are spoiled, and the cause is known.
#include <csignal>

#include "../../ranks/lifecycle/job.hpp"
#include "../support.hpp"

namespace ranks {
namespace {

DECLARE_JOB("Failure", .ranks = 2, .transports = "auto");
DECLARE_JOB("Failure.ARankNeverCalls", .ranks = 2, .transports = "auto", .loses_ranks = true);
DECLARE_JOB("Failure.ARankDoesNotReplay", .ranks = 2, .transports = "auto", .loses_ranks = true);
DECLARE_JOB("Failure.ARankDies", .ranks = 3, .transports = "auto", .loses_ranks = true);
DECLARE_JOB("Ending", .ranks = 2, .transports = "auto");
DECLARE_JOB("Finalize", .ranks = 2, .transports = "auto");

class Failure : public testing::Test {
 protected:
  ~Failure() override {
    if (queued != nullptr) expect_ok(ferry_comm_destroy(queued));
  }

  // A call that is queued after the failure is known is refused, and leaves its output alone.
  void expect_drained(ferry_status posted, const Buffer& output, ferry_status cause,
                      const std::string& text, Where where = {}) const {
    stream.synchronize();
    if (posted == FERRY_OK) output.expect(spoiled(output.size()), where);
    expect_error(ferry_comm_status(queued), cause, text, where);
    expect_error(ferry_barrier(queued, nullptr), cause, text, where);
  }

  void meet() const { expect_ok(ferry_barrier(job.world, nullptr)); }

  // Also lets NCCL connect.
  void warm_up(const Sum& sum) const {
    expect_ok(sum.post());
    stream.synchronize();
    sum.verify();
    meet();
  }

  Stream stream;
  const Job job;
  ferry_comm queued = stream.make_comm(job.world);
};

TEST_F(Failure, CountsDiffer) {
  const Sum sum(queued, job.rank == 1 ? 1001 : 1000);
  expect_drained(sum.post(), sum.out, FERRY_ERR_MISMATCH,
                 "all_reduce.*(rank 1 passed 1001.*rank 0 passed 1000|rank 0 passed 1000.*rank 1 "
                 "passed 1001)");
  check_blocking(job.world, {.memory = Memory::host});
}

// NCCL would finish this call, with a wrong result.
TEST_F(Failure, OperatorsDiffer) {
  const Sum sum(queued, 1000);
  const ferry_op op = job.rank == 1 ? FERRY_MAX : FERRY_SUM;
  expect_drained(
      ferry_all_reduce(queued, sum.in.data(), sum.out.data(), 1000, FERRY_INT32, op, nullptr),
      sum.out, FERRY_ERR_MISMATCH, "rank [01].*(max|MAX).*|rank [01].*(sum|SUM)");
}

TEST_F(Failure, CapturedCallsDiffer) {
  const Sum sum(queued, job.rank == 1 ? 1001 : 1000);
  ferry_status posted = FERRY_OK;
  Graph(stream, [&] { posted = sum.post(); }).launch();
  expect_drained(posted, sum.out, FERRY_ERR_MISMATCH, "passed 1001");
}

TEST_F(Failure, AReceiveIsLargerThanItsMessage) {
  const Buffer sent(pattern(100, job.rank), Memory::device);
  const Buffer received(blank(120), Memory::device);
  const std::array batch = {byte_message(FERRY_SEND, sent, 1 - job.rank, 4),
                            byte_message(FERRY_RECV, received, 1 - job.rank, 4)};
  expect_drained(ferry_batch_isend_irecv(queued, batch.data(), 2, nullptr), received,
                 FERRY_ERR_MISMATCH, "sent 100 .*queued a receive of 120");
}

TEST_F(Failure, ARankNeverCalls) {
  const Sum sum(queued, 3 * MiB);
  const Sum later(queued, 10);
  expect_ok(ferry_comm_set_timeout(queued, 0.5));
  if (job.rank == 0) {
    ferry_request request = nullptr;
    const ferry_status first = sum.post(&request);
    const ferry_status second = later.post();
    stream.synchronize();  // or the wait could time out while the call is still being staged
    expect_error(ferry_wait(&request), FERRY_ERR_TIMEOUT, "rank 1");
    expect_drained(first, sum.out, FERRY_ERR_TIMEOUT, "all_reduce.*rank 1");
    expect_drained(second, later.out, FERRY_ERR_TIMEOUT, "all_reduce.*rank 1");
  }
  meet();
}

TEST_F(Failure, ARankDoesNotReplay) {
  const Sum sum(queued, 1000);
  const Graph graph(stream, [&] { expect_ok(sum.post()); });
  warm_up(sum);
  expect_ok(ferry_comm_set_timeout(queued, 0.5));
  if (job.rank == 0) {
    for (int replay = 0; replay < 3; ++replay) graph.launch();
    expect_drained(FERRY_OK, sum.out, FERRY_ERR_TIMEOUT, "rank 1|has not launched the same graph");
  }
  meet();
}

TEST_F(Failure, AnotherRankAborts) {
  const Sum sum(queued, 1000);
  const Graph graph(stream, [&] { expect_ok(sum.post()); });
  warm_up(sum);
  if (job.rank == 0) graph.launch();
  meet();
  if (job.rank == 1) expect_ok(ferry_comm_abort(queued, "out of patience"));
  if (job.rank == 0) stream.synchronize();
  meet();
  if (job.rank == 1) graph.launch();
  expect_drained(FERRY_OK, sum.out, FERRY_ERR_PEER_LOST, "out of patience");
}

TEST_F(Failure, ARankDies) {
  const Sum sum(queued, 1000);
  const Graph graph(stream, [&] { expect_ok(sum.post()); });
  warm_up(sum);
  if (job.rank == 2) {
    // Its death must not catch the others in the barrier.
    for (const int other : {0, 1})
      expect_ok(ferry_recv(job.world, nullptr, 0, FERRY_BYTE, other, 0, nullptr));
    give_verdict(!HasFailure());
    std::raise(SIGKILL);
  }
  expect_ok(ferry_send(job.world, nullptr, 0, FERRY_BYTE, 2, 0));
  graph.launch();
  expect_drained(FERRY_OK, sum.out, FERRY_ERR_PEER_LOST, "rank 2");

  ferry_comm survivors = nullptr;
  ASSERT_TRUE(expect_ok(ferry_comm_shrink(queued, &survivors)));
  const Sum again(survivors, 1000);
  expect_ok(again.post());
  stream.synchronize();
  again.verify();
  expect_ok(ferry_comm_destroy(survivors));
}

using Ending = Failure;

TEST_F(Ending, DestroyIsBoundedWhileTheStreamIsStuck) {
  const Sum sum(queued, 1000);
  warm_up(sum);
  {
    const Hold hold(stream);
    expect_ok(sum.post());
    meet();
    expect_ok(ferry_comm_abort(queued, nullptr));
    expect_error(ferry_comm_destroy(std::exchange(queued, nullptr)), FERRY_ERR_TIMEOUT,
                 "keep their buffers allocated");
  }
  stream.synchronize();
  sum.out.expect(spoiled(4000));
}

TEST_F(Ending, ADeviceResetBeforeItIsHarmless) {
  warm_up(Sum(queued, 1000));
  check(cuDevicePrimaryCtxReset(0));
  stream.forget();
}

TEST(Finalize, FinishesQueuedCallsAndLeavesGraphsHarmless) {
  const Stream stream;
  std::optional<Job> job(std::in_place);
  ferry_comm queued = stream.make_comm(job->world);
  const Sum sum(queued, 1000), captured(queued, 1000);
  const Graph graph(stream, [&] { expect_ok(captured.post()); });
  expect_ok(sum.post());
  job.reset();
  sum.verify();
  graph.launch();
  stream.synchronize();
  captured.out.expect(spoiled(4000));
}

}  // namespace
}  // namespace ranks
