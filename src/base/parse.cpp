#include "base/parse.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <numeric>
#include <vector>

namespace ferry {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

struct Quantity {
  double number;
  std::string_view unit;
};

std::optional<Quantity> parse_quantity(std::string_view text) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  return Quantity{number, trim(text.substr(static_cast<size_t>(rest - text.data())))};
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string_view unquote(std::string_view text) {
  text = trim(text);
  const bool quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

std::string normalise(std::string_view text) {
  std::string lower(trim(text));
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

bool means_off(std::string_view text) {
  return is_one_of(text, {"off", "false", "no", "n", "0", "none", "never", "disable", "disabled"});
}

std::optional<bool> parse_switch(std::string_view text) {
  if (is_one_of(text, {"on", "true", "yes", "y", "1", "enable", "enabled"})) return true;
  if (means_off(text)) return false;
  return std::nullopt;
}

std::optional<size_t> parse_size(std::string_view text) {
  std::optional<Quantity> size = parse_quantity(text);
  if (!size) return std::nullopt;
  const size_t prefix =
      size->unit.empty() ? text.npos : std::string_view("kmgt").find(size->unit[0]);
  if (prefix != text.npos) {
    if (!is_one_of(size->unit.substr(1), {"", "b", "i", "ib"})) return std::nullopt;
    size->number = std::ldexp(size->number, 10 * static_cast<int>(prefix + 1));
  } else if (!is_one_of(size->unit, {"", "b", "bytes"}) ||
             size->number != std::floor(size->number)) {
    return std::nullopt;
  }
  if (size->number > 0x1p60) return std::nullopt;
  return static_cast<size_t>(size->number);
}

std::optional<Duration> parse_duration(std::string_view text) {
  // "0" is refused, because some users would mean "at once" and others "never".
  if ((means_off(text) && text != "0") || text == "inf") return forever;
  const std::optional<Quantity> time = parse_quantity(text);
  if (!time || time->number == 0) return std::nullopt;
  const auto times = [&](double seconds) { return from_seconds(time->number * seconds); };
  if (time->unit == "ms") return times(1e-3);
  if (is_one_of(time->unit, {"", "s", "sec", "secs", "second", "seconds"})) return times(1);
  if (is_one_of(time->unit, {"m", "min", "mins", "minute", "minutes"})) return times(60);
  if (is_one_of(time->unit, {"h", "hr", "hour", "hours"})) return times(3600);
  return std::nullopt;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace ferry
