// Sets of hardware threads, numbered as the operating system and taskset number them.
#pragma once

#include <bitset>
#include <span>
#include <string>
#include <string_view>

namespace ferry {

using Cpus = std::bitset<8192>;  // as many as Linux allows

inline bool overlap(const Cpus& one, const Cpus& other) { return (one & other).any(); }
inline bool contains(const Cpus& whole, const Cpus& part) { return (whole & part) == part; }

std::string range_list(std::span<const int> ascending);  // "0-3,8"
std::string cpu_list(const Cpus& cpus);
Cpus parse_cpu_list(std::string_view list);  // reads what cpu_list wrote

}  // namespace ferry
