// What Ferry leaves alone in its process, and what it says when a limit is too low.
#include <fcntl.h>
#include <ferry/alloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cfenv>
#include <filesystem>
#include <sstream>

#include "job.hpp"

namespace ranks {
namespace {

void add_short_and_long(ferry_comm world) {
  for (const size_t count : {size_t{1}, size_t{300'000}}) check_blocking(world, {.count = count});
}

void lower(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = value;
  ASSERT_EQ(setrlimit(resource, &limit), 0);
}

DECLARE_JOB("Process", .ranks = 2);

TEST(Process, OpensNoUcxListenerOnOneNode) {
  const std::set<std::string> inherited = listening_addresses();
  const Job job;
  add_short_and_long(job.world);
  std::set<std::string> opened = listening_addresses();
  std::erase_if(opened, [&](const std::string& address) { return inherited.contains(address); });
  // The default store, on loopback, which takes only the job's secret.
  ASSERT_EQ(opened.size(), job.rank == 0 ? 1 : 0);
  if (job.rank == 0) expect_text(*opened.begin(), "^0100007F:");
}

TEST(Process, FloatingPointTrapsFlagsAndRoundingStayAsTheyWere) {
  constexpr int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  const Buffer buffer(blank(MiB));
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(traps);
  {
    const Job job;
    expect_ok(ferry_comm_set_timeout(job.world, 100.1));
    if (job.rank == 0) usleep(1'200'000);  // so that the other's wait goes through every stage
    expect_ok(ferry_monitored_barrier(job.world, 100.1));
    // Often enough that ways of copying are timed and compared.
    for (int time = 0; time < 300; ++time) {
      for (const size_t bytes : {size_t{1}, 4 * KiB, 64 * KiB, MiB}) {
        expect_ok(ferry_broadcast(job.world, buffer.data(), bytes, FERRY_BYTE, 0, nullptr));
      }
    }
  }
  const int raised = std::fetestexcept(FE_ALL_EXCEPT);
  EXPECT_EQ(fedisableexcept(traps), traps);
  EXPECT_EQ(raised, 0);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
}

TEST(Process, NothingTakesThePlaceOfAClosedStandardDescriptor) {
  const int kept = dup(STDERR_FILENO);
  close(STDIN_FILENO);
  close(STDERR_FILENO);
  {
    const Job job;
    void* buffer = nullptr;
    expect_ok(ferry_alloc(1, &buffer));
    add_short_and_long(job.world);
    for (const int number : {STDIN_FILENO, STDERR_FILENO}) {
      EXPECT_TRUE(write(number, "x", 1) < 0 && errno == EBADF) << number;
    }
  }
  dup2(kept, STDERR_FILENO);
}

TEST(Process, ACoreDumpHoldsOnlyTheSharedMemoryInUse) {
  const auto dumped = [] {
    std::istringstream lines(read_file("/proc/self/smaps"));
    size_t kibibytes = 0;
    size_t size = 0;
    bool ours = false;
    for (std::string line; std::getline(lines, line);) {
      if (matches(line, "^[0-9a-f]+-[0-9a-f]+ ")) ours = matches(line, "memfd:ferry");
      if (line.starts_with("Size:")) size = std::stoull(line.substr(5));
      if (ours && line.starts_with("VmFlags:") && !matches(line, " dd")) kibibytes += size;
    }
    return kibibytes * KiB;
  };
  const Job job;
  void* buffer = nullptr;
  ASSERT_TRUE(expect_ok(ferry_alloc(4 * MiB, &buffer)));
  expect_ok(ferry_broadcast(job.world, buffer, 4 * MiB, FERRY_BYTE, 0, nullptr));
  EXPECT_EQ(dumped(), 4 * MiB);
  expect_ok(ferry_free(buffer));
  EXPECT_EQ(dumped(), 0);
}

DECLARE_JOB("Limits", .ranks = 1, .transports = "auto");

DECLARE_JOB("Limits.ALowLimitOnFileSizeIsNamed", .ranks = 2, .transports = "auto");
TEST(Limits, ALowLimitOnFileSizeIsNamed) {
  ferry_comm world = nullptr;
  lower(RLIMIT_FSIZE, 2 * MiB);
  expect_error(ferry_init(&world), FERRY_ERR_SYSTEM,
               "needs a file of [0-9]+ bytes, but `ulimit -f` allows 2097152");
  lower(RLIMIT_FSIZE, 32 * MiB);
  const Job job;
  add_short_and_long(job.world);
}

DECLARE_JOB("Limits.ATraceEndsAtTheLimitOnFileSize", .ranks = 2, .transports = "auto");
TEST(Limits, ATraceEndsAtTheLimitOnFileSize) {
  const std::string folder = testing::TempDir() + "/ferry-trace-" + std::to_string(getpid());
  setenv("FERRY_TRACE", folder.c_str(), 1);
  {
    const Job job;
    lower(RLIMIT_FSIZE, 100 * KiB);
    testing::internal::CaptureStderr();
    for (int call = 0; call < 3000; ++call) expect_ok(ferry_barrier(job.world, nullptr));
    expect_text(testing::internal::GetCapturedStderr(), "ends early.*ulimit -f");
  }
  std::filesystem::remove_all(folder);
}

// Without a launcher's MPI, each failure can be followed by another attempt.
TEST(Limits, EveryLimitOnDescriptorsRunsOrIsNamed) {
  for (const char* name : {"PMI_SIZE", "PMI_RANK", "PMI_FD", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE"})
    unsetenv(name);
  ferry_comm world = nullptr;
  int refusals = 0;
  for (size_t limit = open_descriptors();
       lower(RLIMIT_NOFILE, limit), ferry_init(&world) != FERRY_OK; ++limit) {
    const std::string error = ferry_last_error();
    lower(RLIMIT_NOFILE, 1000);
    expect_text(error, "ulimit -n");
    ASSERT_LT(limit, 100);
    ++refusals;
  }
  EXPECT_GT(refusals, 0) << "no limit was too low";
  expect_ok(ferry_finalize());
}

TEST(Limits, EveryLimitOnAddressSpaceRunsOrIsNamed) {
  for (const char* name : {"PMI_SIZE", "PMI_RANK", "PMI_FD", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE"})
    unsetenv(name);
  ferry_comm world = nullptr;
  const size_t used =
      std::stoull(read_file("/proc/self/statm")) * static_cast<size_t>(getpagesize());
  int refusals = 0;
  for (size_t room = 4 * MiB; lower(RLIMIT_AS, used + room), ferry_init(&world) != FERRY_OK;
       room += 2 * MiB) {
    lower(RLIMIT_AS, RLIM_INFINITY);
    expect_text(ferry_last_error(), "ulimit -v");
    ASSERT_LT(room, 500 * MiB);
    ++refusals;
  }
  lower(RLIMIT_AS, RLIM_INFINITY);
  EXPECT_GT(refusals, 0) << "no limit was too low";
  expect_ok(ferry_finalize());
}

}  // namespace
}  // namespace ranks
