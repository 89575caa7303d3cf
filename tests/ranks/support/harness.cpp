#include "harness.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace ranks {
namespace {

// One write, so that ranks do not interleave.
void print_line(const std::string& text) {
  const std::string line = "rank " + std::to_string(launcher_rank()) + ": " + text + "\n";
  std::fflush(stdout);
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) std::perror("write");
}

class FailurePrinter : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    test_ = std::string(test.test_suite_name()) + "." + test.name();
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    const std::string file = result.file_name() ? result.file_name() : "unknown file";
    print_line(file + ":" + std::to_string(result.line_number()) + ": Failure in " + test_ + "\n" +
               result.message());
  }

  std::string test_;
};

std::string reason_for_skipping;

class SkipRecorder : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.skipped()) reason_for_skipping = result.message();
  }
};

}  // namespace

void report_failure(const std::string& text, Where where) {
  ADD_FAILURE_AT(where.file, where.line) << text;
}

void start_harness(int* argc, char** argv) {
  testing::InitGoogleTest(argc, argv);
  setenv("FERRY_TIMEOUT", "60", /*overwrite=*/0);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  listeners.Append(new SkipRecorder);
  if (launcher_rank() == 0) return;
  delete listeners.Release(listeners.default_result_printer());
  delete listeners.Release(listeners.default_xml_generator());
  listeners.Append(new FailurePrinter);
}

int give_verdict(bool passed) {
  const testing::UnitTest& program = *testing::UnitTest::GetInstance();
  const int chosen = program.test_to_run_count();
  if (chosen == 0 || !passed) {
    print_line(chosen == 0 ? "the filter matches no test" : "FAILED");
    return EXIT_FAILURE;
  }
  print_line(program.skipped_test_count() == chosen ? "skipped, " + reason_for_skipping : "ok");
  return EXIT_SUCCESS;
}

}  // namespace ranks
