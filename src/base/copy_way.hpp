// The ways in which a payload can be copied between two ranks of a node.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ferry {

// Two copies through slots, or one: by the receiver, by the sender, or half by each.
enum class CopyRoute : uint8_t { slots, read, write, split };

// The instructions that write. A string move may replace a cache line without fetching it first,
// and streaming stores bypass the cache.
enum class Stores : uint8_t { vector, string, streaming };

// A value for each of four knobs, in two bits each.
struct CopyWay {
  // In the order of their trials: a wrong route costs the most.
  enum Knob : uint8_t { sender_knob, receiver_knob, slots_knob, route_knob };
  static constexpr std::array knobs = {sender_knob, receiver_knob, slots_knob, route_knob};
  static int values_of(Knob knob);

  uint8_t bits = 0;

  constexpr int operator[](Knob knob) const { return bits >> 2 * knob & 3; }
  template <typename Value>
  constexpr CopyWay with(Knob knob, Value value) const {
    return {static_cast<uint8_t>((bits & ~(3 << 2 * knob)) | static_cast<int>(value) << 2 * knob)};
  }

  constexpr CopyRoute route() const { return static_cast<CopyRoute>((*this)[route_knob]); }
  constexpr Stores senders_stores() const { return static_cast<Stores>((*this)[sender_knob]); }
  constexpr Stores receivers_stores() const { return static_cast<Stores>((*this)[receiver_knob]); }
  // That one reader may hold. Many keep it busy, and few stay in the cache.
  constexpr size_t most_slots() const { return (*this)[slots_knob] == 0 ? 32 : 8; }

  std::string text() const;  // as FERRY_COPY takes it
  bool operator==(const CopyWay&) const = default;
};

// The knobs that FERRY_COPY holds at a value.
struct PinnedKnobs {
  CopyWay values;
  uint8_t mask = 0;

  // Takes "auto", or a list such as "route=read, sender=streaming", in lower case.
  static std::optional<PinnedKnobs> parse(std::string_view text);

  template <typename Value>
  void pin(CopyWay::Knob knob, Value value) {
    values = values.with(knob, value);
    mask = CopyWay{mask}.with(knob, 3).bits;
  }
  CopyWay applied_to(CopyWay way) const {
    return {static_cast<uint8_t>((way.bits & ~mask) | values.bits)};
  }
};

}  // namespace ferry
