#include "store/store.hpp"

#include <sys/random.h>

#include <array>

#include "base/error.hpp"
#include "store/rules.hpp"

namespace ferry {
namespace {

std::string list_missing(Store& source, Store::Keys keys, const Deadline& deadline) {
  constexpr int most_listed = 8;
  std::string list;
  int listed = 0;
  for (size_t index = 0; index < keys.size(); ++index) {
    if (listed == most_listed || deadline.passed()) return list + (listed ? ", ..." : "its keys");
    if (keys.size() > 1 && source.check(keys.subspan(index, 1), deadline)) continue;
    list += (listed++ ? ", " : "") + store::shown(keys[index]);
  }
  return listed ? list : "its keys";
}

}  // namespace

void Store::multi_set(Keys keys, Values values, const Deadline& deadline) {
  store::check_pairs(keys, values);
  for (size_t index = 0; index < keys.size(); ++index) set(keys[index], values[index], deadline);
}

void Store::wait(Keys keys, const Deadline& deadline) {
  if (!await(keys, deadline)) give_up_on(keys, deadline);
}

std::string Store::get(std::string_view key, const Deadline& deadline) {
  for (bool last_try = false;; last_try = deadline.passed()) {
    if (std::optional<std::string> value = find(key, deadline)) return std::move(*value);
    const std::array keys{std::string(key)};
    if (last_try || !await(keys, deadline)) give_up_on(keys, deadline);
  }
}

std::vector<std::string> Store::multi_get(Keys keys, const Deadline& deadline) {
  wait(keys, deadline);
  std::vector<std::string> values;
  values.reserve(keys.size());
  for (const std::string& key : keys) values.push_back(get(key, deadline));
  return values;
}

void Store::give_up_on(Keys keys, const Deadline& deadline) {
  if (deadline.stop().stop_requested()) store::time_out(deadline, name());
  const std::string missing = list_missing(*this, keys, deadline.with_grace());
  store::time_out(deadline, missing + " in " + name());
}

std::string TcpAddress::text() const {
  return host.find(':') == std::string::npos ? join(host, ":", port) : join("[", host, "]:", port);
}

Badge Badge::random() {
  Badge badge;
  badge.text_ = random_token() + random_token();
  return badge;
}

std::string random_token() {
  std::array<unsigned char, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) fail_with_errno("get random bytes");
  constexpr std::string_view digits = "0123456789abcdef";
  std::string token;
  for (const unsigned char byte : bytes) token += {digits[byte / 16], digits[byte % 16]};
  return token;
}

}  // namespace ferry
