#include "units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "errors.hpp"
#include "text.hpp"

namespace bench {
namespace {

constexpr size_t default_smallest = 8;
constexpr size_t default_largest = size_t{1} << 20;
constexpr double size_limit = 0x1p40;

struct Unit {
  std::initializer_list<std::string_view> spellings;
  double scale;
};

std::optional<double> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  if (parsed.ec != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  const std::string suffix = simplified({parsed.ptr, end});
  for (const Unit& unit : units) {
    if (std::count(unit.spellings.begin(), unit.spellings.end(), suffix)) {
      return number * unit.scale;
    }
  }
  return std::nullopt;
}

[[noreturn]] void refuse(const std::string& option, const std::string& text, const char* wanted) {
  throw UsageError(option + ": '" + text + "' is not " + wanted);
}

}  // namespace

size_t parse_size(const std::string& option, const std::string& text) {
  const auto bytes = parse_quantity(text, {{{"", "b"}, 1},
                                           {{"k", "kb", "kib"}, 0x1p10},
                                           {{"m", "mb", "mib"}, 0x1p20},
                                           {{"g", "gb", "gib"}, 0x1p30}});
  if (!bytes || *bytes != std::floor(*bytes) || *bytes > size_limit) {
    refuse(option, text, "a size of up to 1024G, such as 4096, 64K or 1MiB");
  }
  return static_cast<size_t>(*bytes);
}

std::vector<size_t> parse_size_range(const std::string& option, const std::string& text) {
  const size_t colon = text.find(':');
  const bool has_colon = colon != std::string::npos;
  const std::string low = has_colon ? text.substr(0, colon) : "";
  const std::string high = has_colon ? text.substr(colon + 1) : text;

  size_t smallest = low.empty() ? default_smallest : parse_size(option, low);
  const size_t largest =
      high.empty() ? std::max(smallest, default_largest) : parse_size(option, high);
  if (low.empty()) smallest = std::min(smallest, largest);
  if (smallest > largest) refuse(option, text, "a range: MIN is larger than MAX");

  std::vector<size_t> sizes;
  for (size_t size = smallest; size <= largest; size = std::max<size_t>(2 * size, 1)) {
    sizes.push_back(size);
  }
  return sizes;
}

std::string size_text(size_t bytes) {
  for (const auto& [shift, unit] : {std::pair{30, 'G'}, {20, 'M'}, {10, 'K'}}) {
    if (bytes > 0 && bytes % (size_t{1} << shift) == 0)
      return std::to_string(bytes >> shift) + unit;
  }
  return std::to_string(bytes);
}

double parse_seconds(const std::string& option, const std::string& text) {
  const auto seconds =
      parse_quantity(text, {{{"ns"}, 1e-9}, {{"", "us"}, microsecond}, {{"ms"}, 1e-3}, {{"s"}, 1}});
  if (!seconds) refuse(option, text, "a time, such as 2.5 (microseconds), 800ns or 1ms");
  return *seconds;
}

double parse_bytes_per_second(const std::string& option, const std::string& text) {
  const auto rate = parse_quantity(text, {{{"k", "kb", "kb/s"}, 1e3},
                                          {{"", "m", "mb", "mb/s"}, megabyte},
                                          {{"g", "gb", "gb/s"}, 1e9},
                                          {{"t", "tb", "tb/s"}, 1e12},
                                          {{"mib", "mib/s"}, 0x1p20},
                                          {{"gib", "gib/s"}, 0x1p30}});
  if (!rate) refuse(option, text, "a bandwidth, such as 9000 (MB/s) or 12GB/s");
  return *rate;
}

}  // namespace bench
