#include <nlohmann/json.hpp>

#include "report.hpp"

namespace info {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json or_null(int number) { return number < 0 ? Json() : Json(number); }

Json row_of(size_t number, const Rank& rank) {
  Json row = {{"rank", number},
              {"cpus", rank.cpus},
              {"gpu", or_null(rank.gpu)},
              {"nic", or_null(rank.nic)},
              {"why", rank.why},
              {"gpu_ordinal", or_null(rank.gpu_ordinal)},
              {"numa_node", or_null(rank.numa_node)}};
  if (!rank.host.empty()) row["host"] = rank.host;
  return row;
}

}  // namespace

std::string as_json(const Report& report) {
  Json json;
  for (const Version& each : report.versions) {
    json["versions"][each.name] = {
        {"compiled", or_null(each.compiled)},
        {"runtime", or_null(each.runtime)},
        {"available", each.available},
        {"compatible", each.compatible ? Json(*each.compatible) : Json()}};
  }
  if (!report.transport.empty()) json["transport"] = report.transport;
  for (const Path& each : report.paths) json["paths"][each.name] = each.available;
  if (report.ucx_handles_cuda) json["ucx_handles_cuda"] = *report.ucx_handles_cuda;
  for (const DevicePath& each : report.device_paths) {
    json["device_paths"].push_back({{"memory", each.memory},
                                    {"sender", each.sender},
                                    {"path", or_null(each.path)},
                                    {"why", each.why}});
  }
  for (const CopyFinding& each : report.copies)
    json["copies"].push_back({{"messages", each.messages}, {"way", each.way}});
  for (const SettingValue& each : report.settings) json["settings"][each.name] = each.value;
  for (size_t rank = 0; rank < report.ranks.size(); ++rank) {
    json["ranks"].push_back(row_of(rank, report.ranks[rank]));
  }
  json["warnings"] = Json::array();
  for (const Warning& each : report.warnings()) {
    json["warnings"].push_back({{"ranks", each.ranks}, {"text", each.text}});
  }
  if (!report.error.empty()) json["error"] = report.error;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace info
