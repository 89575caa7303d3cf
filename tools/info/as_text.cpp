#include <algorithm>

#include "report.hpp"
#include "topology/cpus.hpp"
#include "topology/fields.hpp"

namespace info {
namespace {

using Row = std::vector<std::string>;

// The first row is the heading.
std::string table(const std::vector<Row>& rows) {
  if (rows.size() == 1) return "";
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = row[i].empty() ? "-" : row[i];
      text += cell + (i + 1 < row.size() ? std::string(widths[i] + 2 - cell.size(), ' ') : "\n");
    }
  }
  return text;
}

std::string yes_or_no(bool answer) { return answer ? "yes" : "no"; }

std::string versions(const Report& report) {
  std::vector<Row> rows = {{"Library", "Compiled", "Runtime", "Available", "Compatible"}};
  for (const Version& each : report.versions) {
    rows.push_back({each.name, each.compiled, each.runtime, yes_or_no(each.available),
                    each.compatible ? yes_or_no(*each.compatible) : ""});
  }
  return table(rows);
}

std::string paths(const Report& report) {
  if (!report.ucx_handles_cuda) return "";
  std::vector<Row> rows = {{"Path", "Available"}};
  for (const Path& each : report.paths) {
    rows.push_back({each.name, yes_or_no(each.available)});
  }
  return "Transport: " + report.transport + '\n' + table(rows) +
         "UCX handles CUDA: " + yes_or_no(*report.ucx_handles_cuda) + '\n';
}

std::string device_paths(const Report& report) {
  std::vector<Row> rows = {{"GPU memory", "From rank", "Path to rank 0", "Why"}};
  for (const DevicePath& each : report.device_paths) {
    rows.push_back({each.memory, std::to_string(each.sender), each.path, each.why});
  }
  const bool has_gpu_and_no_peer =
      report.ucx_handles_cuda && report.ranks.size() == 1 && !report.ranks[0].gpu.empty();
  return has_gpu_and_no_peer
             ? "On two ranks or more, this also shows the path of each kind of GPU memory.\n"
             : table(rows);
}

std::string copies(const Report& report) {
  std::vector<Row> rows = {{"Messages", "Fastest way to copy"}};
  for (const CopyFinding& each : report.copies) rows.push_back({each.messages, each.way});
  return table(rows);
}

std::string settings(const Report& report) {
  std::vector<Row> rows = {{"Setting", "Value", "Default", "Meaning"}};
  for (const SettingValue& each : report.settings) {
    rows.push_back({each.name, each.value, each.fallback, each.meaning});
  }
  return table(rows);
}

std::string ranks(const Report& report) {
  std::vector<Row> rows = {{"Rank", "Host", "Cores", "GPU", "NIC", "Why"}};
  for (const Rank& rank : report.ranks) {
    rows.push_back(
        {std::to_string(rows.size() - 1), rank.host, rank.cpus, rank.gpu, rank.nic, rank.why});
  }
  return table(rows);
}

std::string warnings(const Report& report) {
  std::string text;
  for (const Warning& warning : report.warnings()) {
    text += "Warning";
    if (!warning.ranks.empty()) {
      text +=
          (warning.ranks.size() == 1 ? ", rank " : ", ranks ") + ferry::range_list(warning.ranks);
    }
    text += ": " + warning.text + '\n';
  }
  return text;
}

}  // namespace

std::string as_text(const Report& report) {
  std::vector<std::string> parts = {versions(report), paths(report),    device_paths(report),
                                    copies(report),   settings(report), ranks(report),
                                    warnings(report)};
  std::erase(parts, "");
  return ferry::joined(parts, "\n");
}

}  // namespace info
