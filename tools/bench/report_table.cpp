// OSU's layout: comment lines start with '#', and the size is the first column.
#include <ferry/version.h>

#include <set>

#include "../releases.hpp"
#include "report.hpp"
#include "text.hpp"
#include "units.hpp"

namespace bench {
namespace {

struct Column {
  std::string heading;
  std::string text;
  int width = 13;
};

std::string time_text(double seconds) { return format("%.3f", seconds / microsecond); }
std::string rate_text(double bytes_per_second) {
  return format("%.2f", bytes_per_second / megabyte);
}

// The figure that OSU prints for a benchmark comes first, where scripts look for it.
std::vector<Column> measured_columns(const Result& result) {
  const Column latency{"Latency(us)", time_text(result.seconds)};
  if (const auto& overlap = result.overlap) {
    return {{"Overall(us)", time_text(overlap->overall_seconds)},
            {"Compute(us)", time_text(overlap->compute_seconds)},
            {"PureComm(us)", latency.text},
            {"Overlap(%)", format("%.2f", overlap->percent)}};
  }
  if (result.message_rate) {
    return {{"MB/s", rate_text(result.algorithm_bandwidth)},
            {"Messages/s", format("%.0f", *result.message_rate)},
            {"Time(us)", latency.text}};
  }
  if (result.series->benchmark.is(has_no_size)) return {latency};
  return {latency,
          {"AlgBW(MB/s)", rate_text(result.algorithm_bandwidth)},
          {"BusBW(MB/s)", rate_text(result.bus_bandwidth)}};
}

std::vector<Column> columns_of(const Result& result, const Options& options) {
  std::vector<Column> columns = measured_columns(result);
  if (options.full) {
    columns.push_back({"Min(us)", time_text(result.min_seconds)});
    columns.push_back({"Max(us)", time_text(result.max_seconds)});
    columns.push_back({"Iterations", std::to_string(result.iterations)});
  }
  for (const auto& [percentile, seconds] : result.tail)
    columns.push_back({format("P%d(us)", percentile), time_text(seconds)});
  if (options.launch != Launch::blocking)
    columns.push_back({"Host(us)", time_text(result.host_seconds)});
  if (result.comparison) {
    constexpr std::array headings = {"", "MPI(us)", "Malloc(us)", "NCCL(us)"};
    columns.push_back({headings.at(static_cast<size_t>(options.rival)),
                       time_text(result.comparison->rival_seconds)});
    if (options.rival == Rival::nccl)
      columns.push_back({"NCCLHost(us)", time_text(result.comparison->rival_host_seconds)});
    if (result.mpi_overlap)
      columns.push_back({"MPIOverlap(%)", format("%.2f", result.mpi_overlap->percent), 14});
    columns.push_back({"Ratio", format("%.2f", result.comparison->ratio), 8});
  }
  if (options.check) columns.push_back({"Check", result.wrong.empty() ? "Pass" : "Fail", 7});
  return columns;
}

std::string title_of(const Series& series) {
  std::string title = series.benchmark.name;
  if (!series.benchmark.is(has_no_size)) title += format(", %s", series.type.name);
  if (series.op) title += format(", %s", series.op->name);
  return title;
}

class TableReport final : public Report {
 public:
  explicit TableReport(const Setting& setting) : options_(setting.options) {
    const size_t hosts = std::set(setting.hosts.begin(), setting.hosts.end()).size();
    print_line(format("# Ferry %s, UCX %s, %s", ferry_version(),
                      tools::running_release(FERRY_LIBRARY_UCX).c_str(), mpi_version().c_str()));
    print_line(format("# Ranks: %zu, hosts: %zu, memory: %s, input: %s%s", setting.hosts.size(),
                      hosts, options_.memory_letters().c_str(),
                      options_.reuse ? "reused" : "rewritten before each call",
                      options_.read_output ? ", output: read after each call" : ""));
    if (!setting.device.empty()) print_line("# Device: " + setting.device);
    if (options_.launch != Launch::blocking)
      print_line(format("# Calls are %s on a stream", launch_name(options_.launch)));
    if (setting.mpi_is_staged) print_line("# MPI's times include staging through the host");
  }

  void add(const Result& result) override {
    std::string headings = format("%-10s", "# Size"), row = format("%-10zu", result.bytes);
    for (const Column& column : columns_of(result, options_)) {
      headings += format(" %*s", column.width - 1, column.heading.c_str());
      row += format(" %*s", column.width - 1, column.text.c_str());
    }
    if (result.series != series_) {
      series_ = result.series;
      print_line("\n# " + title_of(*series_));
      print_line(headings + "  Transport");
    }
    print_line(row + "  " + result.transport);
  }

  void finish(const Verdict& verdict) override {
    if (verdict.ratios) print_line("\n# " + describe(*verdict.ratios));
  }

 private:
  const Options& options_;
  const Series* series_ = nullptr;
};

}  // namespace

std::unique_ptr<Report> make_table_report(const Setting& setting) {
  return std::make_unique<TableReport>(setting);
}

}  // namespace bench
