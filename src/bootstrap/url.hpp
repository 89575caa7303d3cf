// Reads the URLs and addresses that say where ranks meet. Bad ones throw INVALID, with `name`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "store/store.hpp"

namespace ferry {

// scheme://place?key=value&key=value
struct Url {
  std::string scheme;  // in lower case
  std::string place;
  std::vector<std::pair<std::string, std::string>> query;
};

Url parse_url(std::string_view text);
bool is_scheme(std::string_view text);

// host:port, or [IPv6 address]:port.
TcpAddress parse_address(std::string_view text, std::string_view name);
int parse_port(std::string_view text, std::string_view name);
// A rank or a size.
int parse_count(std::string_view text, std::string_view name);

// The first of a Slurm host list: n07, of n[07-09],x.
std::string first_host(std::string_view list);

}  // namespace ferry
