// Starting, stopping, and living beside MPI and the rest of the machine.
#include <ferry/inspect.h>
#include <ferry/mpi.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "job.hpp"
#include "mpi_calls.hpp"

namespace ranks {
namespace {

// MPI, started by the program.
struct OwnMpi {
  OwnMpi() { MPI_Init(nullptr, nullptr); }
  ~OwnMpi() { MPI_Finalize(); }
  OwnMpi(const OwnMpi&) = delete;
  OwnMpi& operator=(const OwnMpi&) = delete;
};

void exercise(ferry_comm comm, Where where = {}) {
  for (const Traits& traits : all_collectives) {
    check_blocking(comm, {.kind = traits.kind, .count = 10}, where);
    check_nonblocking(comm, {.kind = traits.kind, .count = 150'000}, where);
  }
}

// Rank 1 alone has the setting.
void expect_init_to_fail(const char* name, const char* value, const std::string& text,
                         Where where = {}) {
  if (launcher_rank() == 1) setenv(name, value, 1);
  ferry_comm world = nullptr;
  expect_error(ferry_init(&world), FERRY_ERR_INVALID, text, where);
  EXPECT_EQ(world, nullptr);
  unsetenv(name);
}

std::string stderr_of_a_job() {
  testing::internal::CaptureStderr();
  {
    const Job job;
    check_blocking(job.world, {});
  }
  return testing::internal::GetCapturedStderr();
}

DECLARE_JOB("Settings", .ranks = 3);

TEST(Settings, ABadOneOnOneRankFailsInitOnAll) {
  expect_init_to_fail("FERRY_TRANSPORT", "pigeon", "rank 1.*FERRY_TRANSPORT.*auto.*ucx");
  expect_ok(ferry_finalize());  // ends the MPI that ferry_init started
}

TEST(Settings, InitWorksOnceTheyAreCorrected) {
  const OwnMpi mpi;
  expect_init_to_fail("FERRY_TIMEOUT", "soon", "FERRY_TIMEOUT.*500ms");
  expect_init_to_fail("FERRY_SEGMENT_SIZE", "255", "FERRY_SEGMENT_SIZE.*256");
  expect_init_to_fail("FERRY_EAGER_LIMIT", "-1", "FERRY_EAGER_LIMIT");
  expect_init_to_fail("FERRY_EARLY_LIMIT", "99999999999999999999G", "FERRY_EARLY_LIMIT");
  expect_init_to_fail("FERRY_ALGORITHM", "all_reduce=guess", "FERRY_ALGORITHM.*ring");
  expect_init_to_fail("FERRY_SINGLE_COPY", "maybe", "FERRY_SINGLE_COPY.*off");
  const Job job;
  exercise(job.world);
}

DECLARE_JOB("Settings.SomeMustAgree", .ranks = 2);
TEST(Settings, SomeMustAgree) {
  const OwnMpi mpi;
  for (const auto& [name, value] : {std::pair{"FERRY_TRANSPORT", "ucx"},
                                    {"FERRY_ALGORITHM", "ring"},
                                    {"FERRY_SEGMENT_SIZE", "1M"},
                                    {"FERRY_EARLY_LIMIT", "1M"}}) {
    unsetenv(name);
    expect_init_to_fail(name, value, name);
  }
}

DECLARE_JOB("Settings.AreReadAsPeopleTypeThemAndOthersMayDiffer", .ranks = 2);
TEST(Settings, AreReadAsPeopleTypeThemAndOthersMayDiffer) {
  const bool first = launcher_rank() == 0;
  setenv("FERRY_SEGMENT_SIZE", first ? "64K" : " 64kib ", 1);
  setenv("FERRY_TRANSPORT", first ? "auto" : "AUTO ", 1);
  setenv("FERRY_TIMEOUT", first ? "1min" : "60000ms", 1);
  setenv("FERRY_PROGRESS_THREAD", first ? "true" : "OFF", 1);
  setenv("FERRY_SINGLE_COPY", first ? "ON" : "off", 1);
  setenv("FERRY_EAGER_LIMIT", first ? "0" : "32k", 1);
  const Job job;
  exercise(job.world);
}

DECLARE_JOB("Settings.AnUnknownNameGetsTheNearestMatch", .ranks = 1);
TEST(Settings, AnUnknownNameGetsTheNearestMatch) {
  setenv("FERRY_TIMEUOT", "5", 1);
  expect_text(stderr_of_a_job(), "FERRY_TIMEUOT.*FERRY_TIMEOUT");
}

DECLARE_JOB("Startup", .ranks = 2);

TEST(Startup, CallsAreRefusedBeforeInitAndAfterFinalize) {
  expect_error(ferry_barrier(nullptr, nullptr), FERRY_ERR_INVALID);
  expect_error(ferry_finalize(), FERRY_ERR_INVALID, "ferry_init");
  expect_invalid(ferry_init(nullptr), "world");
  ferry_comm world = nullptr;
  ferry_comm left_over = nullptr;
  {
    const Job job;
    left_over = job.duplicate();
    expect_error(ferry_init(&world), FERRY_ERR_INVALID, "already");
    world = job.world;
    check_blocking(world, {});
  }
  int finalized = 0;
  MPI_Finalized(&finalized);
  EXPECT_TRUE(finalized);
  EXPECT_EQ(ferry_rank(world), -1);
  expect_error(ferry_barrier(world, nullptr), FERRY_ERR_INVALID);
  expect_error(ferry_comm_destroy(left_over), FERRY_ERR_INVALID);
  expect_error(ferry_finalize(), FERRY_ERR_INVALID);
  EXPECT_NE(ferry_init(&world), FERRY_OK);
  expect_text(ferry_last_error(), "MPI");
}

TEST(Startup, FerryStartsAgainAndAgainInsideOneMpiRun) {
  const OwnMpi mpi;
  ferry_comm previous = nullptr;
  size_t descriptors = 0;
  for (int cycle = 0; cycle < 6; ++cycle) {
    if (cycle == 2) descriptors = open_descriptors();
    const Job job;
    EXPECT_EQ(ferry_rank(previous), -1);
    check_nonblocking(job.world, {.count = 200'000});
    previous = job.world;
  }
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_EQ(mapped_bytes("/memfd:ferry"), 0U);
  int sum = launcher_rank() + 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_EQ(sum, 3);
}

DECLARE_JOB("Startup.OnlyTheGivenMpiCommunicatorTakesPart", .ranks = 3);
TEST(Startup, OnlyTheGivenMpiCommunicatorTakesPart) {
  const OwnMpi mpi;
  const int rank = launcher_rank();
  MPI_Comm pair = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 1 ? MPI_UNDEFINED : 0, -rank, &pair);
  ferry_comm world = nullptr;
  if (rank == 1) return expect_invalid(ferry_init_mpi(pair, nullptr, &world), "mpi_comm");

  ferry_options options = FERRY_OPTIONS_INIT;
  options.size = 0;
  expect_invalid(ferry_init_mpi(pair, &options, &world), "size");
  ASSERT_TRUE(expect_ok(ferry_init_mpi(pair, nullptr, &world)));
  MPI_Comm_free(&pair);
  EXPECT_EQ(ferry_size(world), 2);
  EXPECT_EQ(ferry_rank(world), rank == 0 ? 1 : 0);
  exercise(world);
  expect_ok(ferry_finalize());
  EXPECT_EQ(ferry_peer_from_mpi(MPI_PROC_NULL), FERRY_NO_PEER);
  EXPECT_EQ(ferry_peer_from_mpi(MPI_ANY_SOURCE), FERRY_ANY_SOURCE);
}

// Rank 1 joins the barrier only after rank 0's MPI has answered it, from inside the barrier.
TEST(Startup, TheProgressHookKeepsTheProgramsMpiMoving) {
  const OwnMpi mpi;
  MPI_Request pending = MPI_REQUEST_NULL;
  ferry_options options = FERRY_OPTIONS_INIT;
  options.progress_context = &pending;
  options.progress = [](void* request) {
    int done = 0;
    MPI_Test(static_cast<MPI_Request*>(request), &done, MPI_STATUS_IGNORE);
  };
  ferry_comm world = nullptr;
  ASSERT_TRUE(expect_ok(ferry_init_mpi(MPI_COMM_WORLD, &options, &world)));
  int value = ferry_rank(world);
  MPI_Irecv(&value, 1, MPI_INT, value == 0 ? 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD, &pending);
  expect_ok(ferry_barrier(world, nullptr));
  if (ferry_rank(world) == 1) MPI_Ssend(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  expect_ok(ferry_barrier(world, nullptr));
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  EXPECT_EQ(value, 1);
  expect_ok(ferry_finalize());
}

DECLARE_JOB("TimeoutOption", .ranks = 2, .loses_ranks = true);

TEST(TimeoutOption, TheOptionOverridesTheSetting) {
  const OwnMpi mpi;
  setenv("FERRY_TIMEOUT", "off", 1);
  ferry_options options = FERRY_OPTIONS_INIT;
  options.timeout_seconds = launcher_rank() == 0 ? 1 : -1;
  ferry_comm world = nullptr;
  ASSERT_TRUE(expect_ok(ferry_init_mpi(MPI_COMM_WORLD, &options, &world)));
  int32_t value = 0;
  expect_error(ferry_recv(world, &value, 1, FERRY_INT32, 1 - ferry_rank(world), 0, nullptr),
               FERRY_ERR_TIMEOUT, "rank 1\\b");
  expect_ok(ferry_finalize());
}

DECLARE_JOB("Startup.FinalizeReturnsWhenAllTrafficCrossesTcp", .ranks = 3);
TEST(Startup, FinalizeReturnsWhenAllTrafficCrossesTcp) {
  setenv("UCX_TLS", "tcp,self", 1);
  setenv("UCX_NET_DEVICES", "lo", 1);
  setenv("FERRY_TRANSPORT", "ucx", 1);
  setenv("MPIR_CVAR_NOLOCAL", "1", 1);
  const Job job;
  exercise(job.world);
  EXPECT_GT(messages_by("ucx"), 0U);
  EXPECT_EQ(messages_by("shm") + messages_by("cma"), 0U);
}

DECLARE_JOB("Guest", .ranks = 2);

TEST(Guest, NoDataGoesThroughMpiAndCudaIsNeverLoaded) {
  const Job job;
  const uint64_t at_start = mpi_calls();
  EXPECT_GT(at_start, 0U) << "Ferry's MPI calls are not being counted";
  exercise(job.duplicate());
  EXPECT_EQ(mpi_calls(), at_start);
  // A UCX that has CUDA modules loads the driver by itself.
  if (mapped_bytes("libuct_cuda") == 0) {
    EXPECT_EQ(mapped_bytes("libcuda"), 0U);
  }
}

// A name that is gone while the job runs cannot be left behind, however the job ends.
TEST(Guest, NothingHasANameInDevShm) {
  const OwnMpi mpi;
  const std::string named = " /dev/shm/[^ ]*$";
  const size_t of_mpi = mapped_bytes(named);
  const Job job;
  exercise(job.world);
  EXPECT_EQ(mapped_bytes(named), of_mpi) << read_file("/proc/self/maps");
}

TEST(Guest, SignalHandlersAndBindingAreLeftAlone) {
  const auto state = [] {
    std::vector<void (*)(int)> handlers;
    for (int number = 1; number < SIGSYS; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      handlers.push_back(action.sa_handler);
    }
    std::vector<cpu_set_t> cores(1);
    sched_getaffinity(0, sizeof cores[0], cores.data());
    return std::pair{bytes_of(handlers), bytes_of(cores)};
  };
  const OwnMpi mpi;
  const auto before = state();
  const Job job;
  exercise(job.world);
  EXPECT_EQ(state(), before);
}

// As in a container that denies one process access to another's memory.
void exchange_without_ptrace_rights(bool dumpable) {
  // Root gives up the capability, not its identity: Open MPI's launcher serves only its own user.
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> held{};
  ASSERT_EQ(syscall(SYS_capget, &header, held.data()), 0);
  held[0].effective &= ~(1U << CAP_SYS_PTRACE);
  held[0].permitted &= ~(1U << CAP_SYS_PTRACE);
  ASSERT_EQ(syscall(SYS_capset, &header, held.data()), 0);
  ASSERT_EQ(prctl(PR_SET_DUMPABLE, dumpable), 0);
  // Keeps MPI's own start-up from needing the rights.
  setenv("UCX_POSIX_USE_PROC_LINK", "n", 1);
  setenv("UCX_TLS", "^cma", 1);
  setenv("FERRY_SINGLE_COPY", "on", 1);
  const Job job;
  int can_copy = -1;
  expect_ok(ferry_path_available(FERRY_PATH_CMA, &can_copy));
  EXPECT_TRUE(job.rank == 1 || can_copy == 0) << "rank 1 is never dumpable";
  check_blocking(job.world, {.kind = Kind::all_to_all, .count = 8 * MiB, .dtype = FERRY_BYTE});
  exercise(job.world);
  prctl(PR_SET_DUMPABLE, 1);  // LeakSanitizer traces the process as it exits
}

DECLARE_JOB("Unprivileged", .ranks = 2);

TEST(Unprivileged, BothRanksAreNonDumpable) { exchange_without_ptrace_rights(false); }

TEST(Unprivileged, OneRankIsNonDumpable) { exchange_without_ptrace_rights(launcher_rank() == 0); }

}  // namespace
}  // namespace ranks
