// Results on stdout, in each format. Only rank 0 has a report.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "job.hpp"
#include "verdict.hpp"

namespace bench {

// What the results were measured on.
struct Setting {
  const Options& options;
  std::vector<std::string> hosts;  // by rank
  std::vector<Placement> placements;
  std::string device;  // of the lowest rank that has one
  bool mpi_is_staged;
};

class Report {
 public:
  virtual ~Report() = default;
  virtual void add(const Result& result) = 0;
  virtual void finish(const Verdict& verdict) = 0;
};

std::unique_ptr<Report> make_table_report(const Setting& setting);
std::unique_ptr<Report> make_csv_report(const Setting& setting);
std::unique_ptr<Report> make_nccl_tests_report(const Setting& setting);
std::unique_ptr<Report> make_json_report(const Setting& setting);

// A CSV column, and a member of a result in JSON. The names are the same for every result.
struct Field {
  std::string name;
  std::variant<std::monostate, std::string, size_t, double> value;
};

std::vector<Field> fields_of(const Result& result, const Setting& setting);
std::string describe(const RatioSummary& summary);

}  // namespace bench
