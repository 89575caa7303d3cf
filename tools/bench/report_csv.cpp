#include "report.hpp"
#include "text.hpp"

namespace bench {
namespace {

// No value holds a comma or a quote.
struct Cell {
  std::string operator()(std::monostate /*absent*/) const { return {}; }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(size_t number) const { return std::to_string(number); }
  std::string operator()(double number) const { return format("%.4f", number); }
};

class CsvReport final : public Report {
 public:
  explicit CsvReport(const Setting& setting) : setting_(setting) {}

  void add(const Result& result) override {
    std::vector<std::string> names, cells;
    for (const Field& field : fields_of(result, setting_)) {
      names.emplace_back(field.name);
      cells.push_back(std::visit(Cell{}, field.value));
    }
    if (!has_header_) print_line(join(names, ","));
    has_header_ = true;
    print_line(join(cells, ","));
  }

  void finish(const Verdict& verdict) override {
    if (verdict.ratios) print_note(describe(*verdict.ratios));
  }

 private:
  const Setting& setting_;
  bool has_header_ = false;
};

}  // namespace

std::unique_ptr<Report> make_csv_report(const Setting& setting) {
  return std::make_unique<CsvReport>(setting);
}

}  // namespace bench
