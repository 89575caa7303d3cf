#include "verdict.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "text.hpp"
#include "units.hpp"

namespace bench {
namespace {

std::optional<RatioSummary> summarize_ratios(const std::vector<Result>& results) {
  RatioSummary summary{0, nullptr, 0};
  double logarithms = 0;
  for (const Result& result : results) {
    if (!result.comparison) continue;
    const double ratio = result.comparison->ratio;
    logarithms += std::log(ratio);
    ++summary.cells;
    if (!summary.worst || ratio < summary.worst->comparison->ratio) summary.worst = &result;
  }
  if (summary.cells == 0) return std::nullopt;
  summary.geometric_mean = std::exp(logarithms / static_cast<double>(summary.cells));
  return summary;
}

// Each of --min-bw and --max-latency is tested at the benchmark's best size, so one sweep serves
// both.
void apply_gates(std::span<const Result> sweep, const Options& options,
                 std::vector<std::string>& failures) {
  const Benchmark& benchmark = sweep.front().series->benchmark;
  double bandwidth = 0, seconds = sweep.front().seconds;
  for (const Result& result : sweep) {
    bandwidth = std::max(bandwidth, result.bus_bandwidth);
    seconds = std::min(seconds, result.seconds);
  }
  const auto& floor = options.min_bytes_per_second;
  if (floor && !benchmark.is(has_no_size) && bandwidth < *floor) {
    failures.push_back(format("%s missed --min-bw: its best was %.2f MB/s, under %g MB/s",
                              benchmark.name, bandwidth / megabyte, *floor / megabyte));
  }
  if (options.max_seconds && seconds > *options.max_seconds) {
    failures.push_back(format("%s missed --max-latency: its best was %.3f us, over %g us",
                              benchmark.name, seconds / microsecond,
                              *options.max_seconds / microsecond));
  }
}

}  // namespace

Verdict judge(const std::vector<Result>& results, const Options& options) {
  Verdict verdict{summarize_ratios(results), {}};
  for (const Result& result : results) {
    if (result.wrong.empty()) continue;
    verdict.failures.push_back(format("wrong result in %s at %zu bytes: %s",
                                      result.series->benchmark.name, result.bytes,
                                      result.wrong.c_str()));
  }
  for (auto first = results.begin(); first != results.end();) {
    const auto last = std::find_if(first, results.end(),
                                   [&](const Result& r) { return r.series != first->series; });
    apply_gates({first, last}, options, verdict.failures);
    first = last;
  }
  return verdict;
}

}  // namespace bench
