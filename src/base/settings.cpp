#include "base/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/parse.hpp"
#include "base/standard_arithmetic.hpp"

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

std::optional<DebugLevel> parse_debug_level(Text text) {
  if (text == "detail" || text == "2") return DebugLevel::detail;
  if (text == "info") return DebugLevel::info;
  const std::optional<bool> on = parse_switch(text);
  if (!on) return std::nullopt;
  return *on ? DebugLevel::info : DebugLevel::off;
}

bool assign_unless(std::string& field, Text text, Text nothing) {
  field = text == nothing ? "" : text;
  return true;
}

constexpr const char* on_or_off = "on or off";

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
            "the deadline of a wait",
            [](Text t, Settings& s) { return assign(s.timeout, parse_duration(t)); }},
    Setting{"FERRY_SILENCE_LIMIT", "auto", "auto, a time above zero such as 20s, or off",
            "how long a rank on another host may be silent",
            [](Text t, Settings& s) {
              return t == "auto" || assign(s.silence_limit, parse_duration(t));
            }},
    Setting{"FERRY_ALGORITHM", "auto", "auto, an algorithm, or operation=algorithm,...",
            "forces algorithms",
            [](Text t, Settings& s) { return assign(s.algorithm, std::optional(t)); },
            algorithm_fingerprint},
    Setting{"FERRY_TUNING", "off", "off, or a file from ferry-bench tune",
            "algorithms and thresholds measured for this machine",
            [](Text t, Settings& s) { return assign_unless(s.tuning_file, t, "off"); },
            [](const Settings& s) { return s.tuning_digest; }, Setting::Kind::path},
    Setting{"FERRY_SEGMENT_SIZE", "auto", "auto, or a size from 256 to 1G, such as 64K",
            "data in one pass of a large collective",
            [](Text t, Settings& s) {
              return t == "auto" || assign(s.segment_bytes, parse_segment_size(t));
            },
            [](const Settings& s) { return uint64_t{s.segment_bytes.value_or(0)}; }},
    Setting{
        "FERRY_EAGER_LIMIT", "auto", "auto, or a size such as 64K",
        "the largest message sent before its receive is posted",
        [](Text t, Settings& s) { return t == "auto" || assign(s.eager_limit, parse_size(t)); }},
    Setting{"FERRY_EARLY_LIMIT", "64M", "a size such as 64M",
            "cap on payloads held for receives not yet posted",
            [](Text t, Settings& s) { return assign(s.early_limit, parse_size(t)); },
            [](const Settings& s) { return uint64_t{s.early_limit}; }},
    Setting{"FERRY_SINGLE_COPY", "auto", "auto, on or off",
            "one copy in place of two for large messages on a node",
            [](Text t, Settings& s) { return assign(s.single_copy, parse_choice(t)); }},
    Setting{"FERRY_STREAMING_STORES", "auto", "auto, on or off",
            "bypass the cache when writing shared memory",
            [](Text t, Settings& s) { return assign(s.streaming_stores, parse_choice(t)); }},
    Setting{"FERRY_COPY", "auto",
            "auto, or a list of route=slots|read|write|split, sender= or "
            "receiver=vector|string|streaming, and slots=8|32",
            "holds parts of the way to copy on a node, in place of measuring",
            [](Text t, Settings& s) { return assign(s.copy, PinnedKnobs::parse(t)); }},
    Setting{"FERRY_CUDA", "auto", "auto, staged or off", "how device memory is moved",
            [](Text t, Settings& s) { return assign(s.cuda, parse_cuda(t)); }},
    Setting{"FERRY_NCCL", "auto", "auto or off", "lets NCCL move a stream communicator's bytes",
            [](Text t, Settings& s) {
              const std::optional<Choice> choice = parse_choice(t);
              s.nccl = choice != Choice::off;
              return choice.has_value();
            }},
    Setting{"FERRY_NCCL_ARITHMETIC", "off", on_or_off,
            "lets NCCL round half types at every hop and drop NaN",
            [](Text t, Settings& s) { return assign(s.nccl_arithmetic, parse_switch(t)); },
            [](const Settings& s) { return uint64_t{s.nccl_arithmetic}; }},
    Setting{"FERRY_PROGRESS_THREAD", "on", on_or_off,
            "advance requests while the application computes",
            [](Text t, Settings& s) { return assign(s.progress_thread, parse_switch(t)); }},
    Setting{"FERRY_REPRODUCIBLE", "off", on_or_off,
            "sums whose bits depend on neither size, offset nor placement",
            [](Text t, Settings& s) { return assign(s.reproducible, parse_switch(t)); },
            [](const Settings& s) { return uint64_t{s.reproducible}; }},
    Setting{"FERRY_DEBUG", "off", "off, info or detail", "how much is logged and checked",
            [](Text t, Settings& s) { return assign(s.debug, parse_debug_level(t)); }},
    Setting{"FERRY_TRACE", "off", "off, or a folder", "where each rank writes its timeline",
            [](Text t, Settings& s) { return assign_unless(s.trace_folder, t, "off"); }, nullptr,
            Setting::Kind::path},
    Setting{"FERRY_STORE_HOST", "auto", "auto, or a name or address of rank 0's host",
            "where the default store listens",
            [](Text t, Settings& s) { return assign_unless(s.store_host, t, "auto"); }},
    Setting{"FERRY_STORE_TOKEN", "off", "off, or a secret that all ranks share",
            "guards the store of a start without MPI",
            [](Text t, Settings& s) { return assign_unless(s.store_token, t, "off"); }, nullptr,
            Setting::Kind::secret},
    // libferry_mpi.so reads this one, by ferry_setting.
    Setting{"FERRY_MPI_REPORT", "off", on_or_off,
            "print a table of the MPI calls under libferry_mpi.so",
            [](Text t, Settings&) { return parse_switch(t).has_value(); }},
};

std::string typed_text(const Setting& setting) {
  const char* typed = std::getenv(setting.name);
  return typed != nullptr && !unquote(typed).empty() ? typed : setting.fallback;
}

// Docker's --env-file and some job templates leave quotes on a value.
std::string tidied_text(const Setting& setting) {
  const std::string typed = typed_text(setting);
  const Text bare = unquote(typed);
  if (setting.kind == Setting::Kind::word) return normalise(bare);
  if (means_off(normalise(bare))) return "off";
  return std::string(setting.kind == Setting::Kind::secret ? trim(typed) : bare);
}

// Times and sizes are parsed as doubles, and every rank must round them in the same way.
bool parse_typed(const Setting& setting, Settings& settings) {
  const StandardArithmetic arithmetic;
  return setting.parse(tidied_text(setting), settings);
}

void read_setting(const Setting& setting, Settings& settings) {
  if (parse_typed(setting, settings)) return;
  fail(FERRY_ERR_INVALID, setting.name, " is \"", setting_text(setting), "\", but must be ",
       setting.forms);
}

const Setting* find_setting(Text name) {
  const auto* found = std::find_if(table.begin(), table.end(),
                                   [&](const Setting& setting) { return name == setting.name; });
  return found != table.end() ? found : nullptr;
}

const Setting& nearest_setting(Text name) {
  const std::string typed = normalise(name);
  return *std::min_element(table.begin(), table.end(), [&](const Setting& a, const Setting& b) {
    return edit_distance(typed, normalise(a.name)) < edit_distance(typed, normalise(b.name));
  });
}

}  // namespace

std::span<const Setting> setting_table() { return table; }

std::optional<size_t> parse_segment_size(std::string_view text) {
  const std::optional<size_t> bytes = parse_size(text);
  return bytes && *bytes >= 256 && *bytes <= 1024 * MiB ? bytes : std::nullopt;
}

std::string setting_text(const Setting& setting) {
  if (setting.kind != Setting::Kind::secret) return typed_text(setting);
  return tidied_text(setting) == "off" ? "off" : "(hidden)";
}

std::optional<std::string> canonical_setting(std::string_view name) {
  const Setting* setting = find_setting(name);
  Settings unused;
  if (setting == nullptr || !parse_typed(*setting, unused)) return std::nullopt;
  if (setting->kind == Setting::Kind::secret) return setting_text(*setting);
  const std::string text = tidied_text(*setting);
  if (setting->forms != Text(on_or_off)) return text;
  return parse_switch(text) == true ? "on" : "off";
}

Settings default_settings() {
  Settings settings;
  for (const Setting& setting : table) setting.parse(normalise(setting.fallback), settings);
  return settings;
}

Settings read_settings() {
  Settings settings;
  for (const Setting& setting : table) read_setting(setting, settings);
  return settings;
}

DebugLevel read_debug_level() {
  Settings settings;
  read_setting(*find_setting("FERRY_DEBUG"), settings);
  return settings.debug;
}

std::string read_store_token() {
  Settings settings;
  read_setting(*find_setting("FERRY_STORE_TOKEN"), settings);
  return settings.store_token;
}

Duration start_up_timeout(std::optional<Duration> chosen) {
  Settings settings = default_settings();
  parse_typed(*find_setting("FERRY_TIMEOUT"), settings);
  return std::max<Duration>(chosen.value_or(settings.timeout), 30s);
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
