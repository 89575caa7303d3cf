#include "report.hpp"

#include "text.hpp"
#include "units.hpp"

namespace bench {

std::vector<Field> fields_of(const Result& result, const Setting& setting) {
  using Value = decltype(Field::value);
  const Series& series = *result.series;
  const auto& comparison = result.comparison;
  const Value absent;
  const auto latency_of = [&](Rival rival) {
    return comparison && series.rival == rival ? comparison->rival_seconds / microsecond : absent;
  };
  const auto& overlap = result.overlap;
  std::vector<Field> fields = {
      {"benchmark", series.benchmark.name},
      {"bytes", result.bytes},
      {"ranks", setting.hosts.size()},
      {"dtype", series.benchmark.is(has_no_size) ? absent : series.type.name},
      {"op", series.op ? series.op->name : absent},
      {"memory", setting.options.memory_letters()},
      {"transport", result.transport},
      {"iterations", static_cast<size_t>(result.iterations)},
      {"latency_us", result.seconds / microsecond},
      {"min_us", result.min_seconds / microsecond},
      {"max_us", result.max_seconds / microsecond},
      {"algbw_mb_s", result.algorithm_bandwidth / megabyte},
      {"busbw_mb_s", result.bus_bandwidth / megabyte},
      {"messages_per_s", result.message_rate ? *result.message_rate : absent},
      {"mpi_latency_us", latency_of(Rival::mpi)},
      {"ratio", comparison ? comparison->ratio : absent},
      {"check", setting.options.check ? (result.wrong.empty() ? "pass" : "fail") : absent},
      {"malloc_latency_us", latency_of(Rival::malloc)},
      {"algorithm", result.algorithm ? result.algorithm : absent},
      {"launch", launch_name(setting.options.launch)},
      {"host_us",
       setting.options.launch != Launch::blocking ? result.host_seconds / microsecond : absent},
      {"nccl_latency_us", latency_of(Rival::nccl)},
      {"nccl_host_us", series.rival == Rival::nccl && comparison
                           ? comparison->rival_host_seconds / microsecond
                           : absent},
      {"overall_us", overlap ? overlap->overall_seconds / microsecond : absent},
      {"compute_us", overlap ? overlap->compute_seconds / microsecond : absent},
      {"overlap_percent", overlap ? overlap->percent : absent},
      {"mpi_overlap_percent", result.mpi_overlap ? result.mpi_overlap->percent : absent},
  };
  for (const auto& [percentile, seconds] : result.tail)
    fields.push_back({format("p%d_us", percentile), seconds / microsecond});
  return fields;
}

std::string describe(const RatioSummary& summary) {
  const Result& worst = *summary.worst;
  const Rival rival = worst.series->rival;
  const std::string ratio = rival == Rival::malloc
                                ? "Time on ordinary memory / on ferry_alloc's"
                                : format("%s's time / Ferry's", rival_name(rival));
  return format("%s: geometric mean %.2f over %zu %s; worst %.2f (%s, %zu bytes)", ratio.c_str(),
                summary.geometric_mean, summary.cells, summary.cells == 1 ? "cell" : "cells",
                worst.comparison->ratio, worst.series->benchmark.name, worst.bytes);
}

}  // namespace bench
