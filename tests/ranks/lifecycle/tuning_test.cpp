// FERRY_TUNING, and the calls of ferry/tuning.h.
#include <ferry/inspect.h>
#include <ferry/tuning.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "job.hpp"

namespace ranks {
namespace {

// This rank's own file, which FERRY_TUNING names.
class TuningFile {
 public:
  explicit TuningFile(const std::string& text) {
    const int descriptor = mkstemp(path_.data());
    EXPECT_EQ(write(descriptor, text.data(), text.size()), static_cast<ssize_t>(text.size()));
    close(descriptor);
    setenv("FERRY_TUNING", path_.c_str(), 1);
  }
  ~TuningFile() { std::remove(path_.c_str()); }
  TuningFile(const TuningFile&) = delete;
  TuningFile& operator=(const TuningFile&) = delete;

 private:
  std::string path_ = testing::TempDir() + "Ferry Tuning XXXXXX";
};

std::string algorithm_of(ferry_comm comm, const char* operation, size_t count = 100) {
  const char* name = "";
  expect_ok(ferry_comm_get_algorithm(comm, operation, count, FERRY_INT32, &name));
  return name;
}

// What this rank sends and receives in a checked all_reduce.
uint64_t messages_of_all_reduce(ferry_comm comm, size_t count) {
  const auto so_far = [] {
    uint64_t total = 0, messages = 0;
    for (const ferry_path path : {FERRY_PATH_SHM, FERRY_PATH_CMA, FERRY_PATH_UCX, FERRY_PATH_MPI}) {
      expect_ok(ferry_path_traffic(path, &messages, nullptr));
      total += messages;
    }
    return total;
  };
  const uint64_t before = so_far();
  check_blocking(comm, {.count = count});
  return so_far() - before;
}

DECLARE_JOB("Tuning", .ranks = 3);

TEST(Tuning, AFileMustBeReadableAndAgreeOnEveryRank) {
  const std::string good = "version = 1\n[ranks = 3]\nall_reduce 400..1K = ring\n";
  const auto expect_refusal = [&](const std::string& text_on_rank_1, const char* path_on_rank_1,
                                  const char* reason) {
    const TuningFile file(launcher_rank() == 1 ? text_on_rank_1 : good);
    if (launcher_rank() == 1 && path_on_rank_1 != nullptr)
      setenv("FERRY_TUNING", path_on_rank_1, 1);
    ferry_comm world = nullptr;
    expect_error(ferry_init(&world), FERRY_ERR_INVALID, reason);
  };
  expect_refusal(good, "/no/such/File", "rank 1.*FERRY_TUNING.*/no/such/File: No such file");
  expect_refusal(good, "/", "rank 1.*FERRY_TUNING.*Is a directory");
  expect_refusal(good, "/dev/zero", "rank 1.*FERRY_TUNING.*at most 1 MiB");
  expect_refusal(good + "reduce = rung", nullptr, "rank 1.*Ferry Tuning .*, line 4: 'rung'");
  expect_refusal(good + "reduce = tree", nullptr, "FERRY_TUNING's file must say the same.*rank 1");
  expect_refusal(good, "off", "FERRY_TUNING's file must say the same.*rank 1");

  const TuningFile file(
      launcher_rank() == 1 ? "VERSION=1\r\n[Ranks=3] # all\r\nAllReduce 400..1024=Ring" : good);
  const Job job;
  EXPECT_EQ(algorithm_of(job.world, "all_reduce"), "ring");
  EXPECT_NE(algorithm_of(job.world, "all_reduce", 99), "ring");
  check_blocking(job.world, {});
}

TEST(Tuning, EachCommunicatorFollowsTheSectionForItsShape) {
  setenv("FERRY_ALGORITHM", "reduce=ordered", 1);
  const TuningFile file(
      "version = 1\n[ranks = 2]\nall_reduce = ordered\n"
      "[ranks = 3, nodes = 1]\nall_reduce = ring\nreduce = halving\n"
      "all_gatherv 200.. = ring\nreduce_scatterv 200.. = ordered\n"
      "[ranks = 3, nodes = 2]\nall_reduce = halving\n");
  const Job job;
  ferry_comm part = nullptr;
  expect_ok(ferry_comm_split(job.world, job.rank / 2, 0, &part));
  EXPECT_EQ(algorithm_of(job.world, "all_reduce"), "ring");
  EXPECT_EQ(algorithm_of(job.world, "reduce"), "ordered");
  EXPECT_EQ(algorithm_of(part, "all_reduce"), job.rank < 2 ? "ordered" : "none");
  // The ranks' own blocks lie on both sides of the rules' limit.
  for (const size_t count : {20U, 60U, 100U, 200U, 1000U}) {
    check_blocking(job.world, {.kind = Kind::all_gatherv, .count = count, .idle_rank = 1});
    check_blocking(job.world, {.kind = Kind::reduce_scatterv, .count = count, .idle_rank = 1});
  }
}

DECLARE_JOB("Tuning.AFileForAnotherJobIsNotAppliedAndSaysSo", .ranks = 2);
TEST(Tuning, AFileForAnotherJobIsNotAppliedAndSaysSo) {
  const TuningFile file("version = 1\n[ranks = 4]\nall_reduce = ring\n");
  testing::internal::CaptureStderr();
  const Job job;
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_EQ(matches(said, "no section for this job, .ranks = 2, nodes = 1"), job.rank == 0) << said;
  EXPECT_NE(algorithm_of(job.world, "all_reduce"), "ring");
}

DECLARE_JOB("Tuning.AFileSetsTheEagerLimitUnlessTheVariableDoes", .ranks = 2);
TEST(Tuning, AFileSetsTheEagerLimitUnlessTheVariableDoes) {
  const TuningFile file("version = 1\n[ranks = 2]\neager_limit = 0\n");
  if (launcher_rank() == 1) setenv("FERRY_EAGER_LIMIT", "1K", 1);
  const Job job;
  const int peer = 1 - job.rank;
  int got = -1, done = 0;
  ferry_request send = nullptr;
  expect_ok(ferry_isend(job.world, &job.rank, 1, FERRY_INT32, peer, 0, &send));
  // No receive is posted yet, so only an eager send can end.
  ferry_comm other = job.duplicate();
  expect_ok(job.rank == 1 ? ferry_wait(&send) : ferry_test(&send, &done));
  EXPECT_EQ(done, 0);
  expect_ok(ferry_barrier(other, nullptr));
  expect_ok(ferry_recv(job.world, &got, 1, FERRY_INT32, peer, 0, nullptr));
  expect_ok(ferry_wait(&send));
  EXPECT_EQ(got, peer);
}

DECLARE_JOB("Tuning.SettingItChangesTheNextCallOnOneCommunicator", .ranks = 2);
TEST(Tuning, SettingItChangesTheNextCallOnOneCommunicator) {
  const std::string opening = "version = 1\n[ranks = 2]\n";
  const TuningFile file(opening + "all_reduce = doubling");
  const Job job;
  ferry_comm other = job.duplicate();
  const uint64_t in_one_round = messages_of_all_reduce(job.world, 1000);

  Collective earlier(job.world, {.count = 300'000});
  ferry_request request = nullptr;
  expect_ok(earlier.post(&request));
  expect_ok(ferry_comm_set_tuning(job.world, (opening + "all_reduce = halving").c_str()));
  earlier.verify(ferry_wait(&request));
  EXPECT_EQ(algorithm_of(job.world, "all_reduce"), "halving");
  EXPECT_EQ(algorithm_of(other, "all_reduce"), "doubling");
  EXPECT_GT(messages_of_all_reduce(job.world, 1000), in_one_round + 1);

  expect_ok(ferry_comm_set_tuning(job.world,
                                  (opening + "all_reduce = doubling\nsegment_size = 256").c_str()));
  EXPECT_GT(messages_of_all_reduce(job.world, 1000), 10 * in_one_round);

  expect_ok(ferry_comm_set_tuning(job.world, nullptr));
  EXPECT_EQ(algorithm_of(job.world, "all_reduce", 1 << 20), "doubling");
}

TEST(Tuning, SettingItIsChecked) {
  const Job job;
  const char* name = nullptr;
  int nodes = 0;
  expect_ok(ferry_comm_count_nodes(job.world, &nodes));
  EXPECT_EQ(nodes, 1);
  EXPECT_STREQ(ferry_algorithm_name("all_to_allv", 0), "pairwise");
  EXPECT_STREQ(ferry_algorithm_name("all_to_allv", 1), "hierarchical");
  EXPECT_EQ(ferry_algorithm_name("all_to_allv", 2), nullptr);
  EXPECT_EQ(ferry_algorithm_name("send", 0), nullptr);
  EXPECT_EQ(ferry_algorithm_name(nullptr, 0), nullptr);
  expect_invalid(ferry_comm_count_nodes(job.world, nullptr), "nodes");
  expect_invalid(ferry_comm_get_algorithm(job.world, "reduce", 1, 0, &name), "dtype");
  expect_error(ferry_comm_get_algorithm(job.world, "send", 1, FERRY_BYTE, &name), FERRY_ERR_INVALID,
               "'send' is not a collective");
  if (job.rank == 1) {
    expect_error(ferry_comm_set_tuning(job.world, "version = 1\nring"), FERRY_ERR_INVALID,
                 "line 2");
  }
  check_blocking(job.world, {});
  expect_error(
      ferry_comm_set_tuning(job.duplicate(),
                            job.rank == 2 ? "version=1\n[ranks=3]\nreduce=tree" : "version=1"),
      FERRY_ERR_MISMATCH, "rank 2.*did not set the same tuning");
}

}  // namespace
}  // namespace ranks
