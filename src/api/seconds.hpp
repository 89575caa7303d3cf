// Times as callers give them: negative for no limit. Both throw INVALID, naming the argument.
#pragma once

#include <cmath>
#include <optional>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace ferry::api {

inline Duration given_limit(double seconds, const char* name) {
  if (std::isnan(seconds)) fail(FERRY_ERR_INVALID, name, " is not a number");
  return seconds < 0 ? forever : from_seconds(seconds);
}

// For an option, where 0 leaves the choice to Ferry.
inline std::optional<Duration> chosen_limit(double seconds, const char* name) {
  if (seconds == 0) return std::nullopt;
  return given_limit(seconds, name);
}

}  // namespace ferry::api
