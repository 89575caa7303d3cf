// Quantities as people type them. Bad text is a UsageError that names the option.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace bench {

size_t parse_size(const std::string& option, const std::string& text);
// [MIN:]MAX, doubling from MIN.
std::vector<size_t> parse_size_range(const std::string& option, const std::string& text);
// The reverse, exactly: "96K", "1000".
std::string size_text(size_t bytes);
double parse_seconds(const std::string& option, const std::string& text);
double parse_bytes_per_second(const std::string& option, const std::string& text);

inline constexpr double microsecond = 1e-6;
inline constexpr double megabyte = 1e6;

}  // namespace bench
