#include "job.hpp"

#include <mpi.h>

#include <cstdio>
#include <stdexcept>

namespace ranks {

Job::Job() {
  const int ranks = declared_job().ranks;
  if (ferry_init(&world) != FERRY_OK) throw std::runtime_error(ferry_last_error());
  rank = ferry_rank(world);
  if (ferry_size(world) == ranks) return;
  ferry_finalize();
  throw std::runtime_error("this test needs " + std::to_string(ranks) + " ranks");
}

Job::~Job() {
  const ferry_status status = ferry_finalize();
  if (status == FERRY_OK || !may_keep_buffers) {
    expect_ok(status);
  } else {
    expect_error(status, FERRY_ERR_TIMEOUT, "keep them allocated");
  }
}

ferry_comm Job::duplicate() const {
  ferry_comm copy = nullptr;
  expect_ok(ferry_comm_dup(world, &copy));
  return copy;
}

void expect_failed_for_good(ferry_comm comm, ferry_status status, const std::string& text,
                            Where where) {
  int32_t value = 0;
  ferry_comm child = nullptr;
  const int self = ferry_rank(comm);
  expect_error(ferry_barrier(comm, nullptr), status, text, where);
  expect_error(ferry_broadcast(comm, &value, 1, FERRY_INT32, self, nullptr), status, text, where);
  expect_error(ferry_send(comm, &value, 1, FERRY_INT32, 0, 0), status, text, where);
  expect_error(ferry_recv(comm, &value, 1, FERRY_INT32, 0, 0, nullptr), status, text, where);
  expect_error(ferry_comm_dup(comm, &child), status, text, where);
  expect_ok(ferry_comm_destroy(comm), where);
}

namespace {

// If a rank exits without MPI_Finalize, mpiexec kills the others, and so fails the job now and
// then.
class EndsMpi : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { job_ = declared_job(); }
  void OnTestSuiteEnd(const testing::TestSuite& /*suite*/) override {
    int started = 0;
    int ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started != ended && job_.ranks > 1 && !job_.loses_ranks)
      ADD_FAILURE() << "the test has left MPI running";
  }

  JobDeclaration job_;
};

}  // namespace
}  // namespace ranks

int main(int argc, char** argv) try {
  ranks::start_harness(&argc, argv);
  if (testing::GTEST_FLAG(list_tests)) return RUN_ALL_TESTS();
  if (argc == 2 && std::string(argv[1]) == "--list-jobs") {
    std::fputs(ranks::list_jobs().c_str(), stdout);
    return 0;
  }
  if (argc > 1 || testing::GTEST_FLAG(filter) == "*") {
    std::fprintf(stderr,
                 "usage: %s --list-jobs\n       mpiexec -n RANKS %s --gtest_filter=Suite.Test\n",
                 argv[0], argv[0]);
    return 2;
  }
  testing::UnitTest::GetInstance()->listeners().Append(new ranks::EndsMpi);
  return ranks::give_verdict(RUN_ALL_TESTS() == 0);
} catch (const std::logic_error& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
