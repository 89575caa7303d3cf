#include "base/log.hpp"

namespace ferry {
namespace {

constinit std::atomic<bool> level_was_chosen = false;

}  // namespace

constinit std::atomic<DebugLevel> current_debug_level = DebugLevel::off;

void choose_debug_level(DebugLevel level) {
  level_was_chosen = true;
  current_debug_level = level;
}

void follow_debug_setting(DebugLevel level) {
  if (!level_was_chosen) current_debug_level = level;
}

}  // namespace ferry
