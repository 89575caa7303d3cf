#include "base/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/parse.hpp"

namespace ferry {
namespace {

using Text = std::string_view;

template <typename Field, typename Value>
bool assign(Field& field, const std::optional<Value>& value) {
  if (value) field = *value;
  return value.has_value();
}

std::optional<Choice> parse_choice(Text text) {
  if (text == "auto") return Choice::automatic;
  const std::optional<bool> on = parse_switch(text);
  if (!on) return std::nullopt;
  return *on ? Choice::on : Choice::off;
}

std::optional<TransportChoice> parse_transport(Text text) {
  if (text == "auto") return TransportChoice::automatic;
  if (text == "ucx") return TransportChoice::ucx;
  if (text == "mpi") return TransportChoice::mpi;
  return std::nullopt;
}

std::optional<CudaChoice> parse_cuda(Text text) {
  if (text == "staged") return CudaChoice::staged;
  const std::optional<Choice> choice = parse_choice(text);
  if (!choice) return std::nullopt;
  return choice == Choice::off ? CudaChoice::off : CudaChoice::automatic;
}

uint64_t algorithm_fingerprint(const Settings& settings) {
  std::string text = settings.algorithm;
  std::erase(text, ' ');
  std::replace(text.begin(), text.end(), '-', '_');
  return mix_text(0, text);
}

constexpr std::array table = {
    Setting{"FERRY_TRANSPORT", "auto", "auto, ucx or mpi", "what carries the bytes",
            [](Text t, Settings& s) { return assign(s.transport, parse_transport(t)); },
            [](const Settings& s) { return static_cast<uint64_t>(s.transport); }},
    Setting{"FERRY_TIMEOUT", "30min", "a time above zero such as 2, 500ms or 30min, or off",
            "the deadline of every wait",
            [](Text t, Settings& s) { return assign(s.timeout, parse_duration(t)); }},
    Setting{"FERRY_ALGORITHM", "auto", "auto, an algorithm, or operation=algorithm,...",
            "forces algorithms",
            [](Text t, Settings& s) { return assign(s.algorithm, std::optional(t)); },
            algorithm_fingerprint},
    Setting{"FERRY_SEGMENT_SIZE", "4M", "a size from 256 to 1G, such as 64K",
            "data in one pass of a large collective",
            [](Text t, Settings& s) {
              return assign(s.segment_bytes, parse_size(t)) && s.segment_bytes >= 256 &&
                     s.segment_bytes <= 1024 * MiB;
            },
            [](const Settings& s) { return uint64_t{s.segment_bytes}; }},
    Setting{
        "FERRY_EAGER_LIMIT", "auto", "auto, or a size such as 64K",
        "the largest message sent before its receive is posted",
        [](Text t, Settings& s) { return t == "auto" || assign(s.eager_limit, parse_size(t)); }},
    Setting{"FERRY_EARLY_LIMIT", "64M", "a size such as 64M",
            "cap on payloads held for receives not yet posted",
            [](Text t, Settings& s) { return assign(s.early_limit, parse_size(t)); },
            [](const Settings& s) { return uint64_t{s.early_limit}; }},
    Setting{"FERRY_SINGLE_COPY", "auto", "auto, on or off",
            "cross-process copy for large messages on a node",
            [](Text t, Settings& s) { return assign(s.single_copy, parse_choice(t)); }},
    Setting{"FERRY_STREAMING_STORES", "auto", "auto, on or off",
            "bypass the cache when writing shared memory",
            [](Text t, Settings& s) { return assign(s.streaming_stores, parse_choice(t)); }},
    Setting{"FERRY_CUDA", "auto", "auto, staged or off", "how device memory is moved",
            [](Text t, Settings& s) { return assign(s.cuda, parse_cuda(t)); }},
    Setting{"FERRY_PROGRESS_THREAD", "on", "on or off",
            "advance requests while the application computes",
            [](Text t, Settings& s) { return assign(s.progress_thread, parse_switch(t)); }},
};

const Setting& nearest_setting(Text name) {
  const std::string typed = normalise(name);
  return *std::min_element(table.begin(), table.end(), [&](const Setting& a, const Setting& b) {
    return edit_distance(typed, normalise(a.name)) < edit_distance(typed, normalise(b.name));
  });
}

}  // namespace

std::span<const Setting> setting_table() { return table; }

std::string setting_text(const Setting& setting) {
  const char* typed = std::getenv(setting.name);
  return typed != nullptr && !normalise(typed).empty() ? typed : setting.fallback;
}

Settings default_settings() {
  Settings settings;
  for (const Setting& setting : table) setting.parse(normalise(setting.fallback), settings);
  return settings;
}

Settings read_settings() {
  Settings settings;
  for (const Setting& setting : table) {
    const std::string text = setting_text(setting);
    if (!setting.parse(normalise(text), settings)) {
      fail(FERRY_ERR_INVALID, setting.name, " is \"", text, "\", but must be ", setting.forms);
    }
  }
  return settings;
}

Duration start_up_timeout(std::optional<Duration> chosen) {
  const char* typed = std::getenv("FERRY_TIMEOUT");
  if (!chosen && typed != nullptr) chosen = parse_duration(normalise(typed));
  return std::max<Duration>(chosen.value_or(default_settings().timeout), 30s);
}

std::vector<std::string> unknown_setting_warnings() {
  std::vector<std::string> warnings;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const Text name = Text(*entry).substr(0, Text(*entry).find('='));
    if (!name.starts_with("FERRY_")) continue;
    const Setting& nearest = nearest_setting(name);
    if (name != nearest.name) {
      warnings.push_back(join(name, " is not a setting; did you mean ", nearest.name, "?"));
    }
  }
  return warnings;
}

}  // namespace ferry
