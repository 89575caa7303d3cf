// When NCCL is used, and what happens when it fails. These need the test-only NCCL.
#include <ferry/inspect.h>

#include <cmath>

#include "../../ranks/lifecycle/job.hpp"
#include "../support.hpp"

namespace ranks {
namespace {

DECLARE_JOB("Nccl", .ranks = 2, .transports = "auto");

void set_on_rank_1(const char* variable, const char* value) {
  if (launcher_rank() == 1) setenv(variable, value, 1);
}

void expect_staged(Where where = {}) {
  const Stream stream;
  const Job job;
  const Sum sum(stream.make_comm(job.world), 1000);
  expect_ok(sum.post(), where);
  stream.synchronize();
  sum.verify(0, where);
  if (messages_by("nccl") > 0) report_failure("NCCL was used", where);
}

TEST(Nccl, IsNotUsedIfOneRankTurnsItOff) {
  set_on_rank_1("FERRY_NCCL", "off");
  expect_staged();
}

TEST(Nccl, IsNotUsedIfItIsTooOld) {
  setenv("FAKE_NCCL_VERSION", "21304", 1);
  expect_staged();
}

TEST(Nccl, IsNotUsedIfVersionsDiffer) {
  set_on_rank_1("FAKE_NCCL_VERSION", "22105");
  expect_staged();
}

TEST(Nccl, IsNotUsedWhereRanksShareAGpu) {
  setenv("NCCL_HOSTID", "the same", 1);
  expect_staged();
}

TEST(Nccl, ItsOwnArithmeticCanBeChosen) {
  setenv("FERRY_NCCL_ARITHMETIC", "on", 1);
  const Stream stream;
  const Job job;
  ferry_comm queued = stream.make_comm(job.world);
  int available = 0;
  expect_ok(ferry_path_available(FERRY_PATH_NCCL, &available));
  EXPECT_EQ(available, 1);
  const Buffer buffer(encode_reals(FERRY_BFLOAT16, {job.rank == 0 ? NAN : 2.0}), Memory::device);
  expect_ok(ferry_all_reduce(queued, buffer.data(), buffer.data(), 1, FERRY_BFLOAT16, FERRY_MAX,
                             nullptr));
  stream.synchronize();
  buffer.expect(encode_reals(FERRY_BFLOAT16, {2.0}));
}

// One would hand NCCL a collective, and the other sends and receives.
TEST(Nccl, RanksMustAgreeOnItsArithmetic) {
  set_on_rank_1("FERRY_NCCL_ARITHMETIC", "on");
  const Stream stream;
  ferry_comm world = nullptr;
  expect_error(ferry_init(&world), FERRY_ERR_INVALID, "FERRY_NCCL_ARITHMETIC must be the same");
  expect_ok(ferry_finalize());
}

TEST(Nccl, IsNotUsedIfItCannotStartOnOneRank) {
  set_on_rank_1("FAKE_NCCL_FAILS", "init");
  expect_staged();
}

TEST(Nccl, AFailureInItsBackgroundDrainsTheStream) {
  setenv("FAKE_NCCL_FAILS", "later", 1);
  const Stream stream;
  const Job job;
  ferry_comm queued = stream.make_comm(job.world);
  const Sum sum(queued, 1000);
  const Graph graph(stream, [&] { sum.post(); });
  if (job.rank == 0) {
    graph.launch();
    stream.synchronize();
    EXPECT_NE(ferry_comm_status(queued), FERRY_OK);
    expect_text(ferry_last_error(), "NCCL failed");
  }
  expect_ok(ferry_barrier(job.world, nullptr));
}

}  // namespace
}  // namespace ranks
