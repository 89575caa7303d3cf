#include "measure.hpp"

#include <ferry/tuning.h>

#include <algorithm>
#include <cmath>

#include "paths.hpp"

namespace bench {

Meter::Meter(const Job& job, const Options& options, const Series& series, const Source& source)
    : job_(job),
      options_(options),
      series_(series),
      buffers_(make_buffers(job, options, {&series, 1}, source)) {
  if (series.rival == Rival::malloc)
    ordinary_buffers_ = make_buffers(job, options, {&series, 1}, {});
}

Result Meter::measure(size_t count) const {
  const Case c{job_, options_, series_.type, series_.op, count};
  const Benchmark& benchmark = series_.benchmark;
  const Trial ferry(benchmark, c, Library::ferry, buffers_);
  std::optional<Trial> rival;
  if (series_.rival == Rival::mpi) rival.emplace(benchmark, c, Library::mpi, buffers_);
  if (series_.rival == Rival::nccl) rival.emplace(benchmark, c, Library::nccl, buffers_);
  if (series_.rival == Rival::malloc) {
    rival.emplace(benchmark, c, Library::ferry, ordinary_buffers_);
  }

  const Accounting accounting = ferry.accounting();
  Result result = time(ferry, rival);
  result.series = &series_;
  result.bytes = c.bytes();
  result.algorithm_bandwidth = accounting.volume * static_cast<double>(c.bytes()) / result.seconds;
  result.bus_bandwidth = accounting.bus * result.algorithm_bandwidth;
  if (accounting.messages > 0) result.message_rate = accounting.messages / result.seconds;
  if (ferry_algorithm_name(benchmark.name, 0) != nullptr && job_.queue() == nullptr) {
    require(ferry_comm_get_algorithm(job_.comm(), benchmark.name, count, c.type.ferry,
                                     &result.algorithm));
  }
  result.is_rooted = accounting.rooted;
  if (!options_.percentiles.empty())
    result.tail = ferry.time_tail(std::clamp(result.iterations, 100, 1'000'000));
  if (benchmark.is(is_non_blocking)) {
    result.overlap = ferry.time_overlap(result.iterations, result.seconds);
    if (series_.rival == Rival::mpi)
      result.mpi_overlap = rival->time_overlap(result.iterations, result.comparison->rival_seconds);
  }
  // After the timing, so that it checks whichever way of copying the library has settled on.
  if (options_.check) result.wrong = check(ferry, rival);
  return result;
}

Result Meter::time(const Trial& ferry, const std::optional<Trial>& rival) const {
  const Accounting accounting = ferry.accounting();
  const int rival_calls = rival ? rival->choose_calls() : 0;
  const int ferry_calls = ferry.choose_calls();

  std::vector<double> ferry_times, rival_times, ratios, host_times, rival_host_times;
  double own_fastest = HUGE_VAL;
  uint64_t paths = 0;
  for (int i = 0; i < options_.batches; ++i) {
    const Trial::Batch batch = ferry.time_batch(ferry_calls);
    ferry_times.push_back(batch.slowest_seconds / accounting.steps);
    if (!accounting.idle) own_fastest = std::min(own_fastest, batch.own_seconds / accounting.steps);
    paths |= batch.paths;
    host_times.push_back(batch.host_seconds / accounting.steps);
    if (!rival) continue;
    const Trial::Batch rivals = rival->time_batch(rival_calls);
    rival_times.push_back(rivals.slowest_seconds / accounting.steps);
    rival_host_times.push_back(rivals.host_seconds / accounting.steps);
    ratios.push_back(rival_times.back() / ferry_times.back());
  }

  Result result;
  result.iterations = ferry_calls;
  result.seconds = median(ferry_times);
  result.min_seconds = -job_.maximum(-own_fastest);
  result.max_seconds = *std::max_element(ferry_times.begin(), ferry_times.end());
  result.host_seconds = job_.maximum(median(host_times));
  result.transport = series_.benchmark.is(is_device_reference)
                         ? "cuda-copy"
                         : describe_paths(job_.bitwise_or(paths));
  if (rival)
    result.comparison =
        Comparison{median(rival_times), job_.maximum(median(rival_host_times)), median(ratios)};
  return result;
}

// The rival is checked too: a ratio means nothing unless both did the same work.
std::string Meter::check(const Trial& ferry, const std::optional<Trial>& rival) const {
  if (const std::string wrong = ferry.check(); !wrong.empty()) return "Ferry, " + wrong;
  const std::string wrong = rival ? rival->check() : "";
  return wrong.empty() ? "" : rival_name(series_.rival) + (", " + wrong);
}

}  // namespace bench
