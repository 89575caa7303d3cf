#include "store/rules.hpp"

#include <ferry/store.h>

#include <charconv>
#include <optional>

namespace ferry::store {
namespace {

// As PyTorch reads it: spaces and a sign may come first, and anything may follow.
std::optional<int64_t> leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n\v\f\r"), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return {};
  return number;
}

}  // namespace

void check_key(std::string_view key) {
  if (key.size() <= FERRY_STORE_MAX_KEY) return;
  fail(FERRY_ERR_INVALID, "key ", shown(key), " has ", key.size(), " bytes, and the limit is ",
       FERRY_STORE_MAX_KEY);
}

void check_keys(std::span<const std::string> keys) {
  for (const std::string& key : keys) check_key(key);
}

void check_value(std::string_view key, size_t bytes) {
  if (bytes <= FERRY_STORE_MAX_VALUE) return;
  fail(FERRY_ERR_INVALID, "the value of ", shown(key), " would have ", bytes,
       " bytes, and the limit is ", FERRY_STORE_MAX_VALUE);
}

void check_pairs(std::span<const std::string> keys, std::span<const std::string> values) {
  if (keys.size() != values.size()) {
    fail(FERRY_ERR_INVALID, "there are ", keys.size(), " keys but ", values.size(), " values");
  }
  check_keys(keys);
  for (size_t index = 0; index < keys.size(); ++index)
    check_value(keys[index], values[index].size());
}

int64_t sum_of(std::string_view key, std::string_view value, int64_t amount) {
  const std::optional<int64_t> number = value.empty() ? 0 : leading_number(value);
  if (!number) {
    fail(FERRY_ERR_INVALID, "key ", shown(key), " holds ", shown(value),
         ", which is not a 64-bit number");
  }
  int64_t sum = 0;
  if (__builtin_add_overflow(*number, amount, &sum)) {
    fail(FERRY_ERR_INVALID, "key ", shown(key), " holds ", *number, ", and adding ", amount,
         " overflows");
  }
  return sum;
}

void time_out(const Deadline& deadline, const std::string& awaited) {
  if (deadline.stop().stop_requested()) {
    fail(FERRY_ERR_TIMEOUT, "interrupted while waiting for ", awaited);
  }
  fail(FERRY_ERR_TIMEOUT, "timed out after ", to_seconds(deadline.length()), " s waiting for ",
       awaited);
}

std::string shown(std::string_view bytes) {
  constexpr size_t longest = 80;
  std::string text = "\"";
  for (const char byte : bytes.substr(0, longest)) text += byte >= ' ' && byte <= '~' ? byte : '?';
  return text + (bytes.size() > longest ? "...\"" : "\"");
}

}  // namespace ferry::store
