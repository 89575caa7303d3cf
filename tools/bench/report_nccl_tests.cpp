// The layout of nccl-tests, as far as their columns for calls that are out of place.
#include <ferry/version.h>

#include "report.hpp"
#include "text.hpp"
#include "units.hpp"

namespace bench {
namespace {

constexpr double gigabyte = 1e9;

const char* nccl_name_of(const Type& type) {
  switch (type.ferry) {
    case FERRY_FLOAT16: return "half";
    case FERRY_FLOAT32: return "float";
    case FERRY_FLOAT64: return "double";
    default: return type.name;
  }
}

class NcclTestsReport final : public Report {
 public:
  explicit NcclTestsReport(const Setting& setting) : setting_(setting) {
    const Rival rival = setting.options.rival;
    print_line(format("# Ferry %s, %zu ranks, %s", ferry_version(), setting.hosts.size(),
                      setting.device.empty() ? "host memory" : setting.device.c_str()));
    print_line(format("#\n# %10s %12s %9s %6s %5s %10s %8s %8s %7s", "size", "count", "type",
                      "redop", "root", "time", "algbw", "busbw", "#wrong") +
               (rival != Rival::none ? format(" %10s %6s", rival_name(rival), "ratio") : ""));
    print_line(format("# %10s %12s %33s %8s %8s", "(B)", "(elements)", "(us)", "(GB/s)", "(GB/s)"));
  }

  void add(const Result& result) override {
    const Series& series = *result.series;
    const Options& options = setting_.options;
    const char* wrong = !options.check ? "N/A" : result.wrong.empty() ? "0" : "1";
    std::string row =
        format("%12zu %12zu %9s %6s %5d %10.2f %8.2f %8.2f %7s",
               result.bytes * (series.benchmark.is(has_blocks) ? setting_.hosts.size() : 1),
               result.bytes / ferry_dtype_size(series.type.ferry), nccl_name_of(series.type),
               series.op != nullptr ? series.op->name : "none",
               result.is_rooted ? options.root.value_or(-1) : -1, result.seconds / microsecond,
               result.algorithm_bandwidth / gigabyte, result.bus_bandwidth / gigabyte, wrong);
    if (const auto& rival = result.comparison)
      row += format(" %10.2f %6.2f", rival->rival_seconds / microsecond, rival->ratio);
    print_line(row);
    bus_bandwidths_ += result.bus_bandwidth;
    ++rows_;
    wrong_rows_ += result.wrong.empty() ? 0 : 1;
  }

  void finish(const Verdict& verdict) override {
    print_line(
        format("# Out of bounds values : %d %s", wrong_rows_, wrong_rows_ == 0 ? "OK" : "FAILED"));
    print_line(format("# Avg bus bandwidth    : %g", bus_bandwidths_ / rows_ / gigabyte));
    if (verdict.ratios) print_line("# " + describe(*verdict.ratios));
  }

 private:
  const Setting& setting_;
  double bus_bandwidths_ = 0;
  int rows_ = 0, wrong_rows_ = 0;
};

}  // namespace

std::unique_ptr<Report> make_nccl_tests_report(const Setting& setting) {
  return std::make_unique<NcclTestsReport>(setting);
}

}  // namespace bench
