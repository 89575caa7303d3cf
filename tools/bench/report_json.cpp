#include <ferry/version.h>

#include <nlohmann/json.hpp>

#include "../releases.hpp"
#include "report.hpp"
#include "text.hpp"

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

struct ToJson {
  Json operator()(std::monostate /*absent*/) const { return nullptr; }
  template <typename T>
  Json operator()(const T& value) const {
    return value;
  }
};

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json rows_of(const std::vector<Placement>& placements) {
  Json rows = Json::array();
  for (const Placement& each : placements) {
    rows.push_back({{"rank", rows.size()},
                    {"cpus", each.cpus},
                    {"gpu", or_null(each.gpu)},
                    {"nic", or_null(each.nic)},
                    {"why", each.why}});
  }
  return rows;
}

Json summary_of(const RatioSummary& ratios) {
  const Result& worst = *ratios.worst;
  return {{"geometric_mean", ratios.geometric_mean},
          {"cells", ratios.cells},
          {"worst",
           {{"benchmark", worst.series->benchmark.name},
            {"bytes", worst.bytes},
            {"ratio", worst.comparison->ratio}}}};
}

class JsonReport final : public Report {
 public:
  explicit JsonReport(const Setting& setting) : setting_(setting) {}

  void add(const Result& result) override {
    Json& row = results_.emplace_back();
    for (const Field& field : fields_of(result, setting_)) {
      row[field.name] = std::visit(ToJson{}, field.value);
    }
  }

  void finish(const Verdict& verdict) override {
    const Options& options = setting_.options;
    const Json document = {
        {"versions",
         {{"ferry", ferry_version()},
          {"ucx", tools::running_release(FERRY_LIBRARY_UCX)},
          {"mpi", mpi_version()}}},
        {"ranks", setting_.hosts.size()},
        {"hosts", setting_.hosts},
        {"placement", rows_of(setting_.placements)},
        {"device", or_null(setting_.device)},
        {"method",
         {{"batches", options.batches},
          {"input_rewritten", !options.reuse},
          {"output_read", options.read_output},
          {"mpi_staged_through_host", setting_.mpi_is_staged}}},
        {"results", results_},
        {"summary", verdict.ratios ? summary_of(*verdict.ratios) : Json()},
        {"failures", verdict.failures},
    };
    print_line(document.dump(2, ' ', false, Json::error_handler_t::replace));
    if (verdict.ratios) print_note(describe(*verdict.ratios));
  }

 private:
  const Setting& setting_;
  Json results_ = Json::array();
};

}  // namespace

std::unique_ptr<Report> make_json_report(const Setting& setting) {
  return std::make_unique<JsonReport>(setting);
}

}  // namespace bench
