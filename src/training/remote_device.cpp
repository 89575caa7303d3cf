#include "training/remote_device.hpp"

#include <charconv>
#include <optional>

#include "base/error.hpp"

namespace ferry::training {
namespace {

// The N of "prefixN", in plain decimal digits.
std::optional<int> number_after(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix) || text.substr(prefix.size()).starts_with('-')) return std::nullopt;
  const char* const end = text.data() + text.size();
  int number = 0;
  const auto [stop, error] = std::from_chars(text.data() + prefix.size(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

std::optional<int> device_named(std::string_view text) {
  if (text == "cpu" || number_after("cpu:", text)) return FERRY_DEVICE_HOST;
  if (text == "cuda") return FERRY_DEVICE_CURRENT;
  return number_after("cuda:", text);
}

}  // namespace

ferry_remote_device parse_remote_device(std::string_view text) {
  const auto refuse = [&](const std::string& reason) {
    fail(
        FERRY_ERR_INVALID, "text \"", text.substr(0, 200), "\" ", reason,
        "; the forms are rank:N/DEVICE, WORKER/DEVICE, rank:N, WORKER and DEVICE, where DEVICE is ",
        "cpu, cuda or cuda:N");
  };
  ferry_remote_device parsed{sizeof parsed, FERRY_NO_PEER, FERRY_DEVICE_HOST, {}};
  if (const std::optional<int> local = device_named(text)) {
    parsed.device = *local;
    return parsed;
  }
  const std::string_view owner = text.substr(0, text.find('/'));
  if (owner.size() < text.size()) {
    const std::optional<int> device = device_named(text.substr(owner.size() + 1));
    if (!device) refuse("has no device after its /");
    parsed.device = *device;
  }
  if (const std::optional<int> rank = number_after("rank:", owner)) {
    parsed.rank = *rank;
  } else if (owner.empty() || owner.find(':') != std::string_view::npos) {
    refuse("names neither a rank nor a worker");
  } else if (owner.size() >= sizeof parsed.worker) {
    refuse(join("has a worker's name of more than ", sizeof parsed.worker - 1, " bytes"));
  } else {
    owner.copy(parsed.worker, owner.size());
  }
  return parsed;
}

}  // namespace ferry::training
