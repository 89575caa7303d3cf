#include "bootstrap/url.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>

#include "base/error.hpp"
#include "base/parse.hpp"

namespace ferry {
namespace {

// Removes what it gives, and the separator, from `text`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

int parse_within(std::string_view text, std::string_view name, int least, int most) {
  const std::string_view digits = trim(text);
  const char* end = digits.data() + digits.size();
  int number = 0;
  const std::from_chars_result result = std::from_chars(digits.data(), end, number);
  if (result.ec != std::errc{} || result.ptr != end || number < least || number > most) {
    fail(FERRY_ERR_INVALID, name, " is \"", text, "\", but must be a number from ", least, " to ",
         most);
  }
  return number;
}

}  // namespace

bool is_scheme(std::string_view text) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '-' || c == '.';
  };
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
         std::all_of(text.begin(), text.end(), allowed);
}

Url parse_url(std::string_view text) {
  std::string_view rest = trim(text);
  const std::string_view scheme = take_until(rest, ':');
  if (!is_scheme(scheme) || !rest.starts_with("//")) {
    fail(FERRY_ERR_INVALID, "url is \"", text, "\", but must start with a scheme, as env://, ",
         "tcp://host:port and file:///path do");
  }
  rest.remove_prefix(2);
  Url url{normalise(scheme), std::string(take_until(rest, '?')), {}};
  while (!rest.empty()) {
    std::string_view pair = take_until(rest, '&');
    const std::string_view key = take_until(pair, '=');
    if (!key.empty()) url.query.emplace_back(key, pair);
  }
  return url;
}

TcpAddress parse_address(std::string_view text, std::string_view name) {
  const std::string_view address = trim(text);
  const size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (colon == address.npos || host.empty() ||
      host.find_first_of(bracketed ? "[]/" : "[]/:") != host.npos) {
    fail(FERRY_ERR_INVALID, name, " is \"", text, "\", but must be host:port, with an IPv6 ",
         "address in brackets");
  }
  return {std::string(host), parse_port(address.substr(colon + 1), join("the port of ", name))};
}

int parse_port(std::string_view text, std::string_view name) {
  return parse_within(text, name, 1, UINT16_MAX);
}

int parse_count(std::string_view text, std::string_view name) {
  return parse_within(text, name, 0, INT_MAX);
}

std::string first_host(std::string_view list) {
  std::string host;
  while (!list.empty() && list.front() != ',') {
    if (list.front() == '[') {
      const std::string_view ranges = take_until(list, ']').substr(1);
      host += ranges.substr(0, ranges.find_first_of("-,"));
    } else {
      host += list.front();
      list.remove_prefix(1);
    }
  }
  return host;
}

}  // namespace ferry
