// The debug level, and the lines that it adds to stderr. Safe on any thread.
#pragma once

#include <atomic>

#include "base/error.hpp"
#include "base/settings.hpp"

namespace ferry {

extern std::atomic<DebugLevel> current_debug_level;

inline bool logs(DebugLevel level) {
  return current_debug_level.load(std::memory_order_relaxed) >= level;
}

// Sets the level for the program. FERRY_DEBUG no longer changes it afterwards.
void choose_debug_level(DebugLevel level);
void follow_debug_setting(DebugLevel level);

template <typename... Parts>
void inform(const Parts&... parts) {
  if (logs(DebugLevel::info)) warn(join(parts...));
}

}  // namespace ferry
