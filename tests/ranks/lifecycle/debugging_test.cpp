// Debug levels, the record of calls, counters, the timeline, and reproducible mode.
#include <ferry/debug.h>
#include <ferry/mpi.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "job.hpp"

namespace ranks {
namespace {

std::string recent_calls(ferry_comm comm) {
  size_t length = 0;
  expect_ok(ferry_recent_calls(comm, nullptr, 0, &length));
  std::string text(length, '?');
  expect_ok(ferry_recent_calls(comm, text.data(), length + 1, nullptr));
  return text;
}

ferry_counters counters_of(ferry_comm comm, const char* operation) {
  ferry_counters counters{sizeof counters, 0, 0, 0};
  expect_ok(ferry_get_counters(comm, operation, &counters));
  return counters;
}

template <typename Calls>
std::string stderr_of(Calls calls) {
  testing::internal::CaptureStderr();
  calls();
  return testing::internal::GetCapturedStderr();
}

DECLARE_JOB("Debugging", .ranks = 2, .transports = "auto");

TEST(Debugging, CallsAreRecordedAndCounted) {
  const Job job;
  ferry_comm comm = job.duplicate();
  const int other = 1 - job.rank;
  expect_ok(ferry_comm_set_name(comm, "flow"));
  expect_invalid(ferry_comm_set_name(comm, std::string(64, 'x').c_str()), "name");
  check_blocking(comm, {.count = 25});
  check_nonblocking(comm, {.kind = Kind::broadcast, .count = 3, .root = 1});
  int16_t value = 0;
  ferry_request request = nullptr;
  expect_ok(ferry_irecv(comm, &value, 1, FERRY_INT16, other, FERRY_ANY_TAG, nullptr, &request));
  EXPECT_EQ(recent_calls(comm),
            "all_reduce #1 on \"flow\" (25 int32, sum): ok\n"
            "broadcast #2 on \"flow\" (3 int32, root 1): ok\n"
            "recv on \"flow\" (1 int16 from rank " +
                std::to_string(other) + ", any tag): unfinished\n");
  MPI_Barrier(
      MPI_COMM_WORLD);  // lest the message end the other rank's receive before it has looked
  expect_ok(ferry_send(comm, "a", 1, FERRY_INT16, other, 4));
  expect_ok(ferry_wait(&request));
  expect_text(recent_calls(nullptr),
              "^comm_split #1 on \"world\": ok\n.*any tag.: ok\nsend .* tag 4.: ok\n$");
  std::array<char, 4> brief{'?', '?', '?', '?'};
  expect_ok(ferry_recent_calls(comm, brief.data(), brief.size(), nullptr));
  EXPECT_STREQ(brief.data(), "all");

  for (int i = 0; i < 300; ++i) check_blocking(job.world, {.count = 2});
  expect_text(recent_calls(nullptr), "all_reduce #301 on \"world\" .2 int32, sum.: ok\n$");
  EXPECT_EQ(counters_of(comm, "all_reduce").bytes, 100U);
  EXPECT_EQ(counters_of(comm, "recv").calls, 1U);
  expect_ok(ferry_comm_destroy(comm));
  EXPECT_EQ(counters_of(nullptr, "all_reduce").calls, 301U);
  EXPECT_EQ(counters_of(nullptr, "all_reduce").bytes, 2500U);
  uint64_t calls = 0;
  for (int i = 0; ferry_operation_name(i) != nullptr; ++i)
    calls += counters_of(nullptr, ferry_operation_name(i)).calls;
  EXPECT_EQ(calls, 305U);
  ferry_counters counters{sizeof counters, 0, 0, 0};
  expect_invalid(ferry_get_counters(nullptr, "allreduce", &counters), "all_reduce");
}

TEST(Debugging, TheRecordIsPrintedOnceOnFailure) {
  const Job job;
  ferry_comm comm = job.duplicate();
  check_blocking(comm, {.count = 9});
  const std::string printed = stderr_of([&] {
    Collective collective(comm, {.count = job.rank == 0 ? 5U : 6U});
    expect_error(collective.post(nullptr), FERRY_ERR_MISMATCH);
    expect_error(ferry_barrier(comm, nullptr), FERRY_ERR_MISMATCH);
  });
  expect_text(printed,
              "^ferry: \"world/1\" has failed; the last calls of its rank .:\n"
              "  all_reduce #1 on \"world/1\" .9 int32, sum.: ok\n"
              "(  all_reduce #2 [^\n]*: FERRY_ERR_MISMATCH\n)?$");
}

TEST(Debugging, LevelsComeFromTheSettingOrACall) {
  setenv("FERRY_DEBUG", " Info", 1);
  EXPECT_EQ(ferry_get_debug_level(), FERRY_DEBUG_INFO);
  const Job job;
  expect_text(stderr_of([&] { job.duplicate(); }),
              "^ferry: rank . is rank . of 2 in the new \"world/1\"\n$");
  expect_ok(ferry_set_debug_level(FERRY_DEBUG_DETAIL));
  expect_text(
      stderr_of([&] { check_blocking(job.world, {}); }),
      "begins all_reduce #2 on \"world\" .100 int32, sum.\n.*ends all_reduce #2 .* us: ok\n$");
  EXPECT_GT(counters_of(job.world, "all_reduce").seconds, 0);
  setenv("FERRY_DEBUG", "loud", 1);
  expect_error(ferry_set_debug_level_from_env(), FERRY_ERR_INVALID,
               "FERRY_DEBUG .*off, info or detail");
  EXPECT_EQ(ferry_get_debug_level(), FERRY_DEBUG_DETAIL);
  setenv("FERRY_DEBUG", "OFF", 1);
  expect_ok(ferry_set_debug_level_from_env());
  EXPECT_EQ(stderr_of([&] { job.duplicate(); }), "");
}

TEST(Debugging, ABatchBeginsAndEndsOnceHoweverMuchTheFastPathDoes) {
  const Job job;
  const int other = 1 - job.rank;
  expect_ok(ferry_set_debug_level(FERRY_DEBUG_DETAIL));
  for (const size_t bytes : {8U, 8U, 100'000U}) {
    for (const bool blocking : {true, false}) {
      const Buffer in(pattern(bytes, job.rank));
      const Buffer out(blank(bytes));
      const std::array<ferry_p2p, 2> ops = {{
          {FERRY_RECV, out.data(), bytes, FERRY_BYTE, other, 0, nullptr, nullptr, {}},
          {FERRY_SEND, in.data(), bytes, FERRY_BYTE, other, 0, nullptr, nullptr, {}},
      }};
      const std::string log = stderr_of([&] {
        ferry_request request = nullptr;
        expect_ok(ferry_batch_isend_irecv(job.world, ops.data(), 2, blocking ? nullptr : &request));
        expect_ok(ferry_wait(&request));
      });
      expect_text(log, "^[^\n]* begins batch[^\n]*\n[^\n]* ends batch[^\n]*: ok\n$");
      out.expect(pattern(bytes, other));
    }
  }
}

DECLARE_JOB("Debugging.DetailComparesBeforeAnyDataMoves", .ranks = 3, .transports = "auto");
// One rank's level is enough. Without it, the senders here would return OK and some data would
// move.
TEST(Debugging, DetailComparesBeforeAnyDataMoves) {
  if (launcher_rank() == 2) setenv("FERRY_DEBUG", "detail", 1);
  const Job job;
  for (uint64_t seed = 0; seed < 60; ++seed)
    check_blocking(job.world, random_call(seed, 3, 100'000));
  const Buffer in(pattern(12, job.rank));
  const Buffer out(blank(12));
  const std::array<size_t, 3> counts = {4, 4, 4};
  const size_t own = job.rank == 1 ? 3 : 4;
  ferry_comm for_gatherv = job.duplicate();
  ferry_comm for_scatterv = job.duplicate();
  expect_ok(ferry_barrier(job.duplicate(), nullptr));  // the world fails only once all have left it
  expect_error(ferry_gatherv(for_gatherv, in.data(), own, out.data(), counts.data(), nullptr,
                             FERRY_BYTE, 0, nullptr),
               FERRY_ERR_MISMATCH, "gatherv #1 .*rank 1 passed 3 byte");
  expect_error(ferry_scatterv(for_scatterv, in.data(), counts.data(), nullptr, out.data(), own,
                              FERRY_BYTE, 0, nullptr),
               FERRY_ERR_MISMATCH, "scatterv #1 .*rank 1 passed 3");
  expect_error(ferry_broadcast(job.world, job.rank == 0 ? in.data() : out.data(), own, FERRY_BYTE,
                               0, nullptr),
               FERRY_ERR_MISMATCH, "broadcast .*rank 1 passed 3");
  out.expect(blank(12));
}

TEST(Debugging, TheTimelineIsJsonWhateverTheNames) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("Ferry Trace " + std::to_string(getpid()));
  setenv("FERRY_TRACE", (folder / "new").c_str(), 1);
  {
    const Job job;
    expect_ok(ferry_comm_set_name(job.world, "a\"b\\c\n\xc3\xa9\xff\xed\xa0"));
    check_outstanding(job.world, {{}, {.kind = Kind::gather}, {.kind = Kind::scan}});
    for (int i = 0; i < 500; ++i) expect_ok(ferry_barrier(job.world, nullptr));
  }
  const std::filesystem::path file = *std::filesystem::directory_iterator(folder / "new");
  expect_text(file.filename(), "^ferry-[0-9a-f]+-" + std::to_string(launcher_rank()) + ".json$");
  const nlohmann::json events = nlohmann::json::parse(read_file(file));
  std::filesystem::remove_all(folder);

  std::map<int, bool> lane_is_busy;
  std::map<std::string, int> spans;
  double time = 0;
  for (const nlohmann::json& event : events) {
    if (event["ph"] == "M") continue;
    const bool begins = event["ph"] == "B";
    EXPECT_NE(std::exchange(lane_is_busy[event["tid"]], begins), begins);
    EXPECT_LE(std::exchange(time, event["ts"]), double{event["ts"]});
    if (begins) ++spans[event["name"]];
  }
  EXPECT_EQ(lane_is_busy, (std::map<int, bool>{{1, false}, {2, false}, {3, false}}));
  EXPECT_EQ(spans["barrier"], 500);
  EXPECT_EQ(events[2]["name"], "gather");
  EXPECT_EQ(events[2]["args"]["communicator"], "a\"b\\c\n\u00e9\ufffd\ufffd\ufffd");
}

TEST(Debugging, AFolderThatCannotBeWrittenFailsTheStartOnAll) {
  if (launcher_rank() == 1) setenv("FERRY_TRACE", "/dev/null/traces", 1);
  ferry_comm world = nullptr;
  expect_error(ferry_init(&world), FERRY_ERR_INVALID, "rank 1 .*FERRY_TRACE.*/dev/null/traces");
  expect_ok(ferry_finalize());
}

DECLARE_JOB("Debugging.AProfilerSeesRanges", .ranks = 1, .transports = "auto");
TEST(Debugging, AProfilerSeesRanges) {
  const std::string profiler =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "libmock-profiler.so";
  if (!std::filesystem::exists(profiler)) GTEST_SKIP() << "needs NVTX";
  setenv("NVTX_INJECTION64_PATH", profiler.c_str(), 1);
  const Job job;
  EXPECT_EQ(stderr_of([&] { check_nonblocking(job.world, {.count = 7}); }),
            "range 1 begins: ferry all_reduce #1 on \"world\" (7 int32, sum)\nrange 1 ends\n");
}

TEST(Limits, RequestsPastTheLimitAreRefusedAndNothingIsLost) {
  const Job job;
  std::vector<ferry_request> requests(size_t{1} << 20);
  const auto post = [&](ferry_request& request) {
    return ferry_isend(job.world, nullptr, 0, FERRY_BYTE, FERRY_NO_PEER, 0, &request);
  };
  for (ferry_request& request : requests) ASSERT_EQ(post(request), FERRY_OK);
  ferry_request one_more = nullptr;
  expect_error(post(one_more), FERRY_ERR_UNSUPPORTED, "at most 1048576 requests");
  expect_ok(ferry_wait(requests.data()));
  expect_ok(post(requests[0]));
  expect_ok(ferry_wait_all(requests.data(), requests.size()));
}

// Of mixed magnitude, so that another order gives other bits.
std::vector<float> ragged_floats(size_t count, int rank) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t bits = mix(i, uint64_t(rank));
    values[i] = std::ldexp(float(bits % 2'000'001) - 1e6F, int(bits >> 40 & 15));
  }
  return values;
}

DECLARE_JOB("Reproducible", .ranks = 5);

// The forced ring would add each part of the vector in an order of its own.
TEST(Reproducible, SumsIgnoreSizeOffsetCallAndTiming) {
  setenv("FERRY_REPRODUCIBLE", "on", 1);
  setenv("FERRY_ALGORITHM", "ring", 1);
  const Job job;
  constexpr size_t count = 1000;
  std::array<std::vector<float>, 5> all;
  for (size_t rank = 0; rank < all.size(); ++rank) all[rank] = ragged_floats(count, int(rank));
  const std::vector<float>& mine = all[size_t(job.rank)];
  std::vector<float> expected(count);
  for (size_t i = 0; i < count; ++i)
    expected[i] = ((all[0][i] + all[1][i]) + (all[2][i] + all[3][i])) + all[4][i];

  std::vector<float> first_scan;
  for (const auto& [total, offset] :
       {std::pair{count, size_t{0}}, {size_t{30'000}, size_t{17}}, {5 * MiB / 4, MiB - 500}}) {
    std::vector<float> in(total, 1);
    std::copy(mine.begin(), mine.end(), &in[offset]);
    std::vector<float> out(total);
    const auto part = [&, start = offset] { return std::vector(&out[start], &out[start] + count); };
    usleep(static_cast<useconds_t>(mix(total, uint64_t(job.rank)) % 5000));
    expect_ok(ferry_all_reduce(job.world, in.data(), out.data(), total, FERRY_FLOAT32, FERRY_SUM,
                               nullptr));
    EXPECT_EQ(part(), expected);
    expect_ok(
        ferry_scan(job.world, in.data(), out.data(), total, FERRY_FLOAT32, FERRY_SUM, nullptr));
    if (first_scan.empty()) first_scan = part();
    EXPECT_EQ(part(), first_scan);
    expect_ok(ferry_reduce(job.world, in.data(), out.data(), total, FERRY_FLOAT32, FERRY_SUM, 3,
                           nullptr));
    if (job.rank == 3) {
      EXPECT_EQ(part(), expected);
    }
  }
  std::vector<float> share(count / 5);
  expect_ok(ferry_reduce_scatter(job.world, mine.data(), share.data(), share.size(), FERRY_FLOAT32,
                                 FERRY_SUM, nullptr));
  EXPECT_TRUE(std::equal(share.begin(), share.end(), &expected[size_t(job.rank) * share.size()]));
}

DECLARE_JOB("Startup.MirrorsAnyMpiCommunicator", .ranks = 4);
TEST(Startup, MirrorsAnyMpiCommunicator) {
  MPI_Init(nullptr, nullptr);
  {
    const Job job;
    MPI_Comm some = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, job.rank == 1 ? MPI_UNDEFINED : 0, -job.rank, &some);
    ferry_comm mirror = nullptr;
    if (job.rank == 1) {
      expect_invalid(ferry_comm_from_mpi(some, &mirror), "MPI_COMM_NULL");
    } else if (expect_ok(ferry_comm_from_mpi(some, &mirror))) {
      MPI_Comm_free(&some);
      EXPECT_EQ(ferry_rank(mirror), job.rank == 0 ? 2 : 3 - job.rank);
      check_blocking(mirror, {.kind = Kind::all_to_all});
    }
  }
  MPI_Finalize();
}

}  // namespace
}  // namespace ranks
