// Reads values as people type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace ferry {

std::string_view trim(std::string_view text);
// Without outer spaces, and without quotes around the whole.
std::string_view unquote(std::string_view text);
// Lower case, without outer spaces. The parsers below expect this.
std::string normalise(std::string_view text);

bool means_off(std::string_view text);                          // off, false, 0, none, ...
std::optional<bool> parse_switch(std::string_view text);        // on, true, 1, no, ...
std::optional<size_t> parse_size(std::string_view text);        // 4096, 64k, 1.5 mib
std::optional<Duration> parse_duration(std::string_view text);  // 2, 500ms, 30min, off

size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace ferry
