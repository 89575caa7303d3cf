// ferry-bench tune, from the outside.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "launch.hpp"

namespace tools_test {
namespace {

class Tune : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string path() const { return folder + "/my.tuning"; }
  std::string setting() const { return "FERRY_TUNING='" + path() + "'"; }
  Outcome tune(int ranks, const std::string& arguments, const std::string& environment = "") const {
    return launch(ranks, "ferry-bench tune --quick -o '" + path() + "' " + arguments, environment);
  }
  std::string written() const {
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
    std::ifstream file(path());
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::string folder = testing::TempDir() + "ferry tune XXXXXX";
};

TEST_F(Tune, WritesAFileThatFerryLoads) {
  const Outcome outcome = tune(2, "-i 1 --batches 1 --margin 1", setting());
  ASSERT_EQ(outcome.status, 0) << outcome;
  for (const char* subject :
       {"\n# eager_limit ", "\n# segment_size ", "\nbroadcast  ", "\nreduce_scatterv  "}) {
    EXPECT_GE(occurrences(outcome.out, subject), 1U) << outcome;
  }
  EXPECT_EQ(occurrences(written(), "\nversion = 1\n\n[ranks = 2, nodes = 1, transport = auto]\n"),
            1U);
  const Outcome used =
      launch(2, "ferry-bench all_reduce all_gatherv -s 64,256K -i 1 --batches 1 -c", setting());
  EXPECT_EQ(used.status, 0) << used;
  EXPECT_EQ(occurrences(used.err, "FERRY_TUNING"), 0U) << used;
}

TEST_F(Tune, FindsAClearWinnerAndItsRange) {
  if (!can_preload) GTEST_SKIP() << "a sanitized program takes no preloaded library";
  std::ofstream(path()) << "old";
  const Outcome outcome = tune(2, "allgather -s 4K,1K,2K -i 1 --batches 5 --margin 100",
                               preloading("slow-algorithm.so"));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(occurrences(outcome.out, "\nall_gather 1K..3K = bruck "), 1U) << outcome;
  const Outcome used =
      launch(2, "ferry-bench all_gather -s 1K,3K -i 1 --batches 1 -c --format csv", setting());
  EXPECT_EQ(column(parse_csv(used.out), "algorithm"), (std::vector<std::string>{"bruck", "bruck"}))
      << used << written();
}

TEST_F(Tune, GivesNoRangeWhereRanksShareNoSize) {
  if (!can_preload) GTEST_SKIP() << "a sanitized program takes no preloaded library";
  const Outcome outcome = tune(2, "all_to_allv -s 1K,2K -i 1 --batches 5 --margin 100",
                               preloading("slow-algorithm.so"));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(occurrences(written(), "\nall_to_allv = hierarchical "), 1U) << outcome;
}

TEST_F(Tune, KeepsTheOldFileWhenAResultIsWrong) {
  if (!can_preload) GTEST_SKIP() << "a sanitized program takes no preloaded library";
  std::ofstream(path()) << "old";
  expect_failure(tune(2, "all_to_all", corrupting_environment()), 1,
                 "wrong result in all_to_all at 64");
  EXPECT_EQ(written(), "old");
}

TEST_F(Tune, RefusesBeforeItMeasures) {
  expect_refusal(tune(no_launcher, ""), 2, "tune needs the ranks of a real job");
  expect_refusal(tune(2, "latency"), 2, "'latency' has nothing to tune");
  expect_refusal(tune(2, "", "FERRY_ALGORITHM=ring"), 2, "FERRY_ALGORITHM overrides");
  expect_refusal(tune(no_launcher, "--vs-mpi"), 2, "--vs-mpi does not go with tune");
  expect_refusal(launch(no_launcher, "ferry-bench bw --quick"), 2, "--quick is only for");
  expect_refusal(launch(2, "ferry-bench tune -o '" + path() + "/below'"), 1, "No such file");
  std::filesystem::create_directory(path());
  expect_refusal(tune(2, ""), 1, "not a regular file");
}

}  // namespace
}  // namespace tools_test
