// ferry-bench and the example, from the outside.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "config.h"
#include "launch.hpp"

namespace tools_test {
namespace {

using Words = std::vector<std::string>;

#ifdef FERRY_HAVE_CUDA
constexpr bool built_with_cuda = true;
#else
constexpr bool built_with_cuda = false;
#endif

bool can_use_cuda() { return built_with_cuda && dlopen("libcuda.so.1", RTLD_LAZY); }

// As few calls as will do: nothing here depends on a timing.
Outcome bench(int ranks, const std::string& arguments, const std::string& environment = "") {
  return launch(ranks, "ferry-bench -i 2 --batches 1 " + arguments, environment);
}

std::vector<Row> checked_rows(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome;
  std::vector<Row> rows = parse_csv(outcome.out);
  EXPECT_FALSE(rows.empty()) << outcome;
  EXPECT_EQ(column(rows, "check"), Words(rows.size(), "pass")) << outcome;
  return rows;
}

std::vector<Row> checked_rows(int ranks, const std::string& arguments,
                              const std::string& environment = "") {
  return checked_rows(bench(ranks, arguments + " -c --format csv", environment));
}

double number(const Row& row, const char* name) { return std::stod(row.at(name)); }

Words words_of(const std::string& line) {
  std::istringstream stream(line);
  Words words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

TEST(Bench, CsvIsOneHeaderAndARowForEachSize) {
  const Outcome outcome =
      launch(2, "ferry-bench all_to_all -m 256:1kib -i 4 -x 2 -c --vs-mpi --format csv");
  const auto rows = checked_rows(outcome);
  EXPECT_EQ(column(rows, "bytes"), words_of("256 512 1024"));
  EXPECT_EQ(column(rows, "iterations"), Words(3, "4"));
  EXPECT_EQ(column(rows, "transport"), Words(3, "shm"));
  for (const Row& row : rows) {
    EXPECT_LE(number(row, "min_us"), number(row, "latency_us"));
    EXPECT_GE(number(row, "max_us"), number(row, "latency_us"));
    EXPECT_GT(number(row, "mpi_latency_us"), 0);
  }
  EXPECT_EQ(occurrences(outcome.err, "geometric mean"), 1U) << outcome;
}

TEST(Bench, JsonRecordsTheSettingAndSummarizesItsRatios) {
  const Outcome outcome = bench(2, "gather scan -s 8,4K --vs-mpi --reuse --format json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto document = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(document.at("hosts").size(), 2U);
  EXPECT_EQ(document.at("versions").at("ferry"), PACKAGE_VERSION);
  EXPECT_NE(document.at("versions").at("mpi"), "");
  EXPECT_NE(document.at("versions").at("ucx"), "");
  EXPECT_EQ(document.at("method").at("input_rewritten"), false);
  EXPECT_EQ(document.at("method").at("output_read"), false);
  ASSERT_EQ(document.at("results").size(), 4U);

  double product = 1, worst = HUGE_VAL;
  for (const auto& result : document.at("results")) {
    const double ratio = result.at("ratio"), ferry = result.at("latency_us");
    EXPECT_NEAR(result.at("mpi_latency_us").get<double>() / ferry / ratio, 1, 1e-9);
    product *= ratio;
    worst = std::min(worst, ratio);
  }
  const auto& summary = document.at("summary");
  EXPECT_NEAR(summary.at("geometric_mean").get<double>() / std::pow(product, 0.25), 1, 1e-9);
  EXPECT_EQ(summary.at("worst").at("ratio"), worst);
}

TEST(Bench, RewritesTheInputAndReadsTheOutputAsAsked) {
  if (!can_preload) GTEST_SKIP() << "a sanitized program takes no preloaded library";
  if (sysconf(_SC_PAGESIZE) != 4096) GTEST_SKIP() << "ferry-bench's buffers are not whole pages";
  struct Mode {
    std::string flags;
    bool rewrites, reads;
  };
  for (const Mode& mode :
       {Mode{"", true, false}, Mode{"--reuse", false, false}, Mode{"--read-output", true, true},
        Mode{"--reuse --read-output", false, true}}) {
    const Outcome outcome =
        bench(2, "all_to_all -s 128K " + mode.flags, preloading("watch-buffers.so"));
    ASSERT_EQ(outcome.status, 0) << outcome;
    const size_t calls = occurrences(outcome.err, "watched:");
    ASSERT_GE(calls, 2U) << outcome;
    EXPECT_EQ(occurrences(outcome.err, "new input") > 0, mode.rewrites) << outcome;
    EXPECT_EQ(occurrences(outcome.err, mode.reads ? " 262144 bytes read" : " 0 bytes read"), calls)
        << outcome;
    EXPECT_EQ(occurrences(outcome.out, "output: read after each call"), mode.reads ? 1U : 0U);
  }
}

TEST(Bench, ReadingTheOutputLeavesResultsRightAndIsRecorded) {
  checked_rows(2, "all coalesced -s 70004 -W 3 --vs-mpi --read-output");
  const Outcome outcome = bench(2, "gather -s 8 --read-output --format json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(nlohmann::json::parse(outcome.out).at("method").at("output_read"), true);
}

TEST(Bench, BandwidthsFollowFromTheTime) {
  const Outcome outcome = bench(3, "broadcast all_gather all_reduce halo -s 4000 --format json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto results = nlohmann::json::parse(outcome.out).at("results");
  const std::vector<std::pair<double, double>> algorithm_and_bus_bytes = {
      {4000, 4000}, {12000, 8000}, {4000, 16000.0 / 3}, {8000, 8000}};
  ASSERT_EQ(results.size(), algorithm_and_bus_bytes.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const double microseconds = results[i].at("latency_us");
    const auto [algorithm, bus] = algorithm_and_bus_bytes[i];
    EXPECT_NEAR(results[i].at("algbw_mb_s").get<double>() * microseconds, algorithm, 1e-6);
    EXPECT_NEAR(results[i].at("busbw_mb_s").get<double>() * microseconds, bus, 1e-6);
  }
}

TEST(Bench, TableHasOsuLayoutAndChoosesItsIterations) {
  const Outcome outcome = launch(2, "ferry-bench latency -m 0:2 -f -c --vs-mpi");
  ASSERT_EQ(outcome.status, 0) << outcome;
  Words sizes, headings;
  for (const std::string& line : split(outcome.out, '\n')) {
    if (line.starts_with("# Size")) headings = words_of(line.substr(1));
    if (line.empty() || line[0] == '#') continue;
    const Words cells = words_of(line);
    ASSERT_EQ(cells.size(), headings.size()) << outcome;
    sizes.push_back(cells[0]);
    EXPECT_GE(std::stoi(cells[6]), 1);
  }
  EXPECT_EQ(sizes, words_of("0 1 2"));
  EXPECT_EQ(headings, words_of("Size Latency(us) AlgBW(MB/s) BusBW(MB/s) Min(us) Max(us) "
                               "Iterations MPI(us) Ratio Check Transport"));
  EXPECT_EQ(occurrences(outcome.out, "geometric mean"), 1U);
  EXPECT_EQ(occurrences(outcome.err, "\r"), 0U) << "progress is only for a terminal";
}

TEST(Bench, AllRunsEveryBenchmarkInBothLibraries) {
  const auto rows = checked_rows(2, "all -s 70004 -W 3 --vs-mpi");
  EXPECT_EQ(column(rows, "benchmark"),
            words_of("latency bw bibw mbw_mr halo faces barrier broadcast scatter scatterv gather "
                     "gatherv all_gather all_gatherv all_to_all all_to_allv reduce all_reduce "
                     "reduce_scatter reduce_scatterv scan exscan"));
}

TEST(Bench, AlternatesFerryAllocWithOrdinaryMemory) {
  const auto rows = checked_rows(2, "all coalesced -s 300004 -W 3 --vs-malloc");
  EXPECT_EQ(column(rows, "memory"), Words(23, "A A"));
  EXPECT_EQ(column(rows, "mpi_latency_us"), Words(23, ""));
  for (const Row& row : rows) {
    const double ratio = number(row, "malloc_latency_us") / number(row, "latency_us");
    EXPECT_NEAR(number(row, "ratio"), ratio, 0.01 * ratio + 1e-4);
  }
}

TEST(Bench, OneSideMayUseFerryAlloc) {
  const auto rows = checked_rows(2, "bibw all_reduce -s 300004 -W 3 --vs-mpi A H");
  EXPECT_EQ(column(rows, "memory"), Words(2, "A H"));
  EXPECT_EQ(column(rows, "malloc_latency_us"), Words(2, ""));
}

TEST(Bench, AllSkipsWhatNeedsPairs) {
  for (const int ranks : {1, 5}) {
    const Outcome outcome = bench(ranks, "all -s 1000 -c --format csv");
    EXPECT_EQ(checked_rows(outcome).size(), 18U);
    EXPECT_EQ(occurrences(outcome.err, "skipped"), 4U) << outcome;
  }
}

TEST(Bench, SeveralPairsAndATwoDimensionalHalo) {
  EXPECT_EQ(checked_rows(6, "mbw_mr halo -s 100 -W 4").size(), 2U);
}

TEST(Bench, TakesOtherSpellingsAndRunsEachBenchmarkOnce) {
  const auto rows = checked_rows(1, "alltoall osu_bcast MPI_Allreduce all-gatherv bcast -m 8");
  EXPECT_EQ(column(rows, "benchmark"), words_of("all_to_all broadcast all_reduce all_gatherv"));
  EXPECT_EQ(column(rows, "transport"), Words(4, "self"));
}

TEST(Bench, RoundsSizesDownToWholeElements) {
  const auto rows = checked_rows(1, "--sizes 0,3,17,20,1.5K,2MiB reduce --dtype double");
  EXPECT_EQ(column(rows, "bytes"), words_of("0 16 1536 2097152"));
}

TEST(Bench, ChecksOtherTypesAndOperators) {
  for (const char* choice : {"bfloat16 --op avg", "float16 --op avg", "complex64 --op prod",
                             "int8 --op min", "bool --op bxor", "float64_int64 --op maxloc"}) {
    const auto rows = checked_rows(3, std::string("all_reduce scan -s 4K --dtype ") + choice);
    EXPECT_EQ(column(rows, "dtype"), Words(2, words_of(choice).front()));
    EXPECT_EQ(column(rows, "op"), Words(2, words_of(choice).back()));
  }
}

TEST(Bench, NamesTheTransportThatWasUsed) {
  const auto rows = checked_rows(2, "latency barrier all_to_all -s 8,1M", "FERRY_TRANSPORT=ucx");
  EXPECT_EQ(column(rows, "transport"), Words(5, "ucx"));
}

TEST(Bench, GatesSetTheExitStatus) {
  const Outcome met = bench(2, "bw barrier -s 64 --min-bw 0.000001 --max-latency 100s");
  EXPECT_EQ(met.status, 0) << met;
  for (const char* gate : {"--min-bw 1000TB/s", "--max-latency 0.001ns"}) {
    const Outcome missed = bench(2, std::string("bw -s 64 --format csv ") + gate);
    EXPECT_EQ(missed.status, 1) << missed;
    EXPECT_EQ(occurrences(missed.err, "bw missed " + words_of(gate).front()), 1U) << missed;
    EXPECT_EQ(parse_csv(missed.out).size(), 1U);
  }
}

TEST(Bench, CatchesOneWrongBitOnAnotherRank) {
  if (!can_preload) GTEST_SKIP() << "a sanitized program takes no preloaded library";
  const Outcome outcome =
      bench(2, "all_to_all gather -s 20000 -c --format csv", corrupting_environment());
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_EQ(column(parse_csv(outcome.out), "check"), words_of("fail pass"));
  EXPECT_EQ(occurrences(outcome.err, "all_to_all at 20000 bytes: Ferry, rank 1: byte 39999"), 1U)
      << outcome;
}

TEST(Bench, TimesOsusNonBlockingCollectivesWithTheirOverlap) {
  const auto rows = checked_rows(3,
                                 "osu_ibarrier osu_ibcast igatherv ialltoall ireduce_scatter "
                                 "osu_iallreduce -m 64:64 -t 2 --vs-mpi");
  EXPECT_EQ(column(rows, "benchmark"),
            words_of("ibarrier ibroadcast igatherv iall_to_all ireduce_scatter iall_reduce"));
  for (const Row& row : rows) {
    EXPECT_GE(number(row, "compute_us"), number(row, "latency_us") - 1e-3);
    EXPECT_GE(number(row, "overall_us"), number(row, "compute_us"));
    for (const char* name : {"overlap_percent", "mpi_overlap_percent"})
      EXPECT_NEAR(number(row, name), 50, 50);
  }
}

TEST(Bench, TakesOsusMemoryLimitTailsAndTypes) {
  const auto rows = checked_rows(4, "-z osu_multi_lat osu_alltoall -m 1K:8K -M 5000 -T all");
  EXPECT_EQ(column(rows, "bytes"),
            words_of("1024 2048 4096 1024 2048 4096 1024 2048 4096 1024 1024 1024"));
  EXPECT_EQ(rows.back().at("dtype"), "float32");
  EXPECT_LE(number(rows[0], "p50_us"), number(rows[0], "p99_us"));
  const Row row = checked_rows(2, "osu_latency -s 8 -z5,95 -T mpi_int").at(0);
  EXPECT_EQ(row.at("dtype"), "int32");
  EXPECT_LE(number(row, "p5_us"), number(row, "p95_us"));
}

// With a GPU, with its stand-in or with neither.
TEST(Bench, TakesTheLinesOfNcclTests) {
  const std::string environment = "FERRY_CUDA=staged FERRY_NCCL=off";
  const Outcome outcome =
      launch(2, "ferry-bench all_gather_perf -b 64 -e 1K -f 4 -g 1 -n 2 -w 1 -d half", environment);
  ASSERT_EQ(outcome.status, 0) << outcome;
  std::vector<Words> rows;
  for (const std::string& line : split(outcome.out, '\n')) {
    if (!line.empty() && line[0] != '#') rows.push_back(words_of(line));
  }
  ASSERT_EQ(rows.size(), 3U) << outcome;
  EXPECT_EQ(Words(rows[2].begin(), rows[2].begin() + 5), words_of("1024 256 half none -1"));
  EXPECT_EQ(rows[2].back(), "0");
  EXPECT_EQ(occurrences(outcome.out, "# Avg bus bandwidth"), 1U);

  const auto rows_of = [&](const std::string& line) {
    return checked_rows(launch(3, "ferry-bench -n 1 -w 0 -N 1 --format csv " + line, environment));
  };
  EXPECT_EQ(column(rows_of("-b 8 -e 24 -i 8 -r 2 -z 1 ./build/broadcast_perf"), "bytes"),
            words_of("8 16 24"));
  EXPECT_EQ(column(rows_of("reduce_perf -b 8 -e 8 -o all -r all"), "op"),
            words_of("sum prod max min avg"));
  EXPECT_EQ(rows_of("sendrecv_perf -b 1K -e 1K -d all -G 1").size(), 10U);
  expect_refusal(launch(2, "ferry-bench all_reduce_perf -g 8"), 2, "start 8 ranks on each node");
  expect_refusal(launch(2, "ferry-bench hypercube_perf"), 2, "Ferry has no hypercube_perf");
  expect_refusal(launch(2, "ferry-bench reduce_perf -i 0"), 2, "-i gives over");
}

TEST(Bench, RefusesBadInputOnce) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"", "name a benchmark"},
      {"all_to_none", "no benchmark is called 'all_to_none'"},
      {"bw --fast", "--fast"},
      {"bw -m 8:lots", "-m: 'lots' is not a size"},
      {"bw -m 1M:8", "MIN is larger than MAX"},
      {"bw -s 8,-1", "--sizes: '-1' is not a size"},
      {"bw -z100", "--tail-lat"},
      {"bw -s 1M -M 1K", "more memory than -M allows"},
      {"bw -W 0", "--window-size"},
      {"bw --format xml", "--format"},
      {"bw --min-bw quick", "--min-bw: 'quick'"},
      {"bw D", "H, D or A for both sides"},
      {"bw --vs-malloc -d host", "--vs-malloc needs ferry_alloc's memory"},
      {"bw H D --read-output", "--read-output does not go with device memory"},
      {"bw --dtype real", "--dtype: 'real' is not one of"},
      {"reduce --op band", "cannot apply --op band to --dtype float32"},
      {"reduce -m 1:2", "at least one float32"},
      {"reduce --dtype float16 --vs-mpi", "MPI, which has no float16"},
      {"bcast -s 2G --vs-mpi", "2^31"},
      {"device_copy", "needs -d cuda"},
  };
  for (const auto& [arguments, reason] : cases) expect_refusal(bench(2, arguments), 2, reason);
  expect_refusal(bench(3, "latency"), 2, "latency needs exactly 2 ranks");
  expect_refusal(bench(no_launcher, "mbw_mr"), 2, "mbw_mr needs an even number of ranks");
}

TEST(Bench, ReportsAFailedStartOnce) {
  expect_refusal(bench(2, "barrier", "FERRY_TIMEOUT=soon"), 1, "FERRY_TIMEOUT");
}

TEST(Bench, SaysWhyItCannotUseCuda) {
  if (can_use_cuda()) GTEST_SKIP() << "there is a CUDA driver";
  expect_refusal(bench(2, "latency H D"), 1, built_with_cuda ? "no CUDA driver" : "without CUDA");
}

TEST(Bench, HelpAndVersionPrintOnceWithOrWithoutALauncher) {
  for (const int ranks : {no_launcher, 2}) {
    const Outcome help = launch(ranks, "ferry-bench --help");
    EXPECT_EQ(help.status, 0) << help;
    EXPECT_EQ(occurrences(help.out, "Usage:"), 1U) << help;
    EXPECT_EQ(launch(ranks, "ferry-bench --version").out, "ferry-bench " PACKAGE_VERSION "\n");
  }
}

class CudaBench : public testing::Test {
  void SetUp() override {
    if (!can_use_cuda()) GTEST_SKIP() << "needs a CUDA build and libcuda.so.1 on the library path";
  }
};

TEST_F(CudaBench, AllRunsOnDeviceBuffersInBothLibraries) {
  const auto rows = checked_rows(2, "all -d cuda -s 70004 -W 3 --vs-mpi", "FERRY_CUDA=staged");
  ASSERT_EQ(rows.size(), 23U);
  EXPECT_EQ(rows.front().at("memory"), "D D");
  EXPECT_TRUE(rows.front().at("transport").starts_with("staged+")) << rows.front().at("transport");
  EXPECT_EQ(rows.back().at("benchmark"), "device_copy");
  EXPECT_EQ(rows.back().at("ratio"), "");
}

TEST_F(CudaBench, QueuesAndCapturesCallsOnAStream) {
  for (const std::string launch : {"queued", "captured"}) {
    const auto rows = checked_rows(2, "all -s 70004 -W 3 --stream " + launch, "FERRY_NCCL=off");
    ASSERT_EQ(rows.size(), 22U);
    EXPECT_EQ(column(rows, "launch"), Words(22, launch));
    EXPECT_TRUE(rows.back().at("transport").starts_with("staged")) << rows.back().at("transport");
    EXPECT_GT(number(rows.back(), "host_us"), 0);
  }
  expect_refusal(bench(2, "latency --stream queued H D"), 2, "need device memory");
  expect_refusal(bench(2, "scan --vs-nccl"), 2, "NCCL, which has no such call");
}

TEST_F(CudaBench, EachSideHasItsOwnMemory) {
  const auto rows = checked_rows(2, "bibw all_reduce device_copy -s 4K -W 2 --vs-mpi H D");
  EXPECT_EQ(column(rows, "memory"), Words(3, "H D"));
}

TEST_F(CudaBench, SaysWhatQualifiesItsFigures) {
  const Outcome outcome = bench(2, "latency -d cuda -s 8 --vs-mpi --format json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto document = nlohmann::json::parse(outcome.out);
  const bool staged = document.at("method").at("mpi_staged_through_host");
  EXPECT_EQ(occurrences(outcome.err, "stages them through the host"), staged ? 1U : 0U);
  EXPECT_EQ(occurrences(outcome.err, "timings mean nothing"),
            occurrences(document.at("device"), "stand-in"));
}

TEST(Transpose, IsCorrectAtAnyRankCountAndOrder) {
  EXPECT_EQ(launch(2, "transpose").out, "Transposed a 1000 x 1000 matrix on 2 ranks: correct\n");
  for (const auto& [ranks, order] : {std::pair{no_launcher, 7}, {3, 100}, {5, 2}}) {
    const Outcome outcome = launch(ranks, "transpose " + std::to_string(order));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(occurrences(outcome.out, ": correct"), 1U) << outcome;
  }
}

TEST(Transpose, RefusesABadOrder) {
  for (const char* order : {"0", "12x"}) {
    expect_refusal(launch(2, std::string("transpose ") + order), 1, "usage");
  }
}

TEST(Transpose, CatchesAWrongElement) {
  if (!can_preload) GTEST_SKIP() << "a sanitized program takes no preloaded library";
  const Outcome outcome = launch(2, "transpose 10", corrupting_environment());
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_EQ(occurrences(outcome.out, "WRONG"), 1U) << outcome;
}

}  // namespace
}  // namespace tools_test
