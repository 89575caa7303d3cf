#include "base/copy_way.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/parse.hpp"

namespace ferry {
namespace {

struct KnobNames {
  std::string_view knob;
  std::array<std::string_view, 4> values;
};

constexpr std::array<KnobNames, CopyWay::knobs.size()> knob_names = {{
    {"sender", {"vector", "string", "streaming"}},
    {"receiver", {"vector", "string", "streaming"}},
    {"slots", {"32", "8"}},
    {"route", {"slots", "read", "write", "split"}},
}};

bool pin_one(std::string_view text, PinnedKnobs& pinned) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) return false;
  for (const CopyWay::Knob knob : CopyWay::knobs) {
    const KnobNames& names = knob_names[knob];
    const auto value =
        std::ranges::find(names.values, trim(text.substr(equals + 1))) - names.values.begin();
    if (names.knob != trim(text.substr(0, equals)) || value >= CopyWay::values_of(knob)) continue;
    pinned.pin(knob, value);
    return true;
  }
  return false;
}

}  // namespace

int CopyWay::values_of(Knob knob) {
  return static_cast<int>(4 - std::ranges::count(knob_names[knob].values, ""));
}

std::string CopyWay::text() const {
  std::string text;
  for (const Knob knob : {route_knob, sender_knob, receiver_knob, slots_knob}) {
    const KnobNames& names = knob_names[knob];
    text += join(text.empty() ? "" : ",", names.knob, '=', names.values[size_t((*this)[knob])]);
  }
  return text;
}

std::optional<PinnedKnobs> PinnedKnobs::parse(std::string_view text) {
  PinnedKnobs pinned;
  while (!text.empty() && text != "auto") {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    if (!trim(item).empty() && !pin_one(item, pinned)) return std::nullopt;
  }
  return pinned;
}

}  // namespace ferry
