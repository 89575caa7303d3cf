// Tests with known outcomes, for tests/runner/check. $SAMPLE_MISTAKE spoils their declarations.
#include <cstdlib>

#include "../ranks/lifecycle/job.hpp"

namespace ranks {
namespace {

DECLARE_JOB("Sample", .ranks = 1, .transports = "auto");

DECLARE_JOB("Sample.Passes", .ranks = 2, .loses_ranks = true);
TEST(Sample, Passes) { EXPECT_GT(declared_job().ranks, 1); }

TEST(Sample, Fails) { ADD_FAILURE() << "as it should"; }

TEST(Sample, Skips) { GTEST_SKIP() << "needs a unicorn"; }

TEST(Sample, SkipsOnRankOne) {
  if (launcher_rank() == 1) GTEST_SKIP() << "needs a second unicorn";
}

[[maybe_unused]] const bool spoiled = []() noexcept {
  const char* const setting = std::getenv("SAMPLE_MISTAKE");
  const std::string mistake = setting != nullptr ? setting : "";
  if (mistake == "repeated") declare_job("Sample", {.ranks = 1});
  if (mistake == "unused") declare_job("Sample.Renamed", {.ranks = 1});
  if (mistake == "missing") {
    testing::RegisterTest("Undeclared", "Test", nullptr, nullptr, __FILE__, __LINE__,
                          []() -> testing::Test* { return nullptr; });
  }
  return true;
}();

}  // namespace
}  // namespace ranks
