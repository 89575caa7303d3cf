// The FERRY_* environment variables.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/copy_way.hpp"
#include "base/types.hpp"

namespace ferry {

enum class Choice : uint8_t { automatic, on, off };
enum class TransportChoice : uint8_t { automatic, ucx, mpi };
enum class CudaChoice : uint8_t { automatic, staged, off };
enum class DebugLevel : uint8_t { off, info, detail };

// Defaults come from the table, by way of read_settings.
struct Settings {
  TransportChoice transport{};
  Duration timeout{};
  std::optional<Duration> silence_limit;
  std::string algorithm;
  std::string tuning_file;     // empty for none
  uint64_t tuning_digest = 0;  // of what that file means, once start-up has read it
  std::optional<size_t> segment_bytes;
  std::optional<size_t> eager_limit;
  size_t early_limit = 0;
  Choice single_copy{};
  Choice streaming_stores{};
  PinnedKnobs copy;
  CudaChoice cuda{};
  bool nccl = false;
  bool nccl_arithmetic = false;
  bool progress_thread = false;
  bool reproducible = false;
  DebugLevel debug{};
  std::string trace_folder;  // empty for none
  std::string store_host;    // empty for Ferry's choice
  std::string store_token;   // empty for none
};

struct Setting {
  const char* name;
  const char* fallback;
  const char* forms;
  const char* meaning;
  // Takes lower-case text without outer spaces; false if it is none of the forms.
  bool (*parse)(std::string_view text, Settings& settings);
  // For a setting that all ranks must share: equal exactly when the values mean the same.
  uint64_t (*fingerprint)(const Settings& settings) = nullptr;
  // `parse` gets a path or a secret in its own letter case, or "off". A secret is never shown.
  enum class Kind : uint8_t { word, path, secret } kind = Kind::word;
};

std::span<const Setting> setting_table();

// From 256 to 1G.
std::optional<size_t> parse_segment_size(std::string_view text);

// What the environment says, or else the default.
std::string setting_text(const Setting& setting);

// As ferry_setting gives it.
std::optional<std::string> canonical_setting(std::string_view name);

// Throws INVALID, with the name and the valid forms.
Settings read_settings();
Settings default_settings();
// These read one setting, whatever is wrong with the others.
DebugLevel read_debug_level();
std::string read_store_token();

// The deadline for finding the other ranks, which must be done before a bad setting can be reported
// to them. Start-up is much slower than a call, so a short deadline is lengthened.
Duration start_up_timeout(std::optional<Duration> chosen);

// One sentence for each FERRY_ variable that is not in the table.
std::vector<std::string> unknown_setting_warnings();

}  // namespace ferry
