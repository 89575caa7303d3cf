// Versions, as the tools print them.
#pragma once

#include <ferry/version.h>

#include <stdexcept>
#include <string>

namespace tools {

inline ferry_library_info library_info(ferry_library library) {
  ferry_library_info info{};
  info.size = sizeof info;
  if (ferry_get_library_info(library, &info) != FERRY_OK) {
    throw std::runtime_error(ferry_last_error());
  }
  return info;
}

// Such as "1.13.1", or empty if there is none.
inline std::string release_text(const ferry_release& release) {
  if (release.major == 0 && release.minor == 0) return "";
  return std::to_string(release.major) + '.' + std::to_string(release.minor) + '.' +
         std::to_string(release.patch);
}

inline std::string running_release(ferry_library library) {
  return release_text(library_info(library).runtime);
}

}  // namespace tools
