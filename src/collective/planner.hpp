// Chooses an algorithm for a call and has it write the plan.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "collective/algorithm.hpp"
#include "collective/call.hpp"
#include "collective/plan.hpp"
#include "collective/rules.hpp"

namespace ferry {

// Large calls run in passes of about this much data, which bounds scratch and the plan's length.
inline constexpr size_t default_segment_bytes = 4 * MiB;

// The same on every rank. Each of the first three overrides what the later ones say.
struct Tuning {
  bool reproducible = false;
  std::array<Algorithm, collective_count> forced{};  // by Operation
  std::optional<size_t> segment_bytes;
  std::shared_ptr<const TuningRules> rules;                // null without a tuning file
  TransportChoice transport = TransportChoice::automatic;  // selects the sections of `rules`

  // Applies FERRY_ALGORITHM: "ring", or "all_reduce=ring, broadcast=tree". Throws INVALID.
  // A later choice overrides an earlier one.
  void force(std::string_view choices);
};

// The forced algorithm, or else that of a rule, or else the one that suits the call.
Algorithm algorithm_for(const Call& call, const Tuning& tuning);
size_t segment_bytes_for(const Call& call, const Tuning& tuning);

// Whether the ranks first find out if all have their buffers on GPUs, where longer segments are
// faster and give the same bits. Only a call longer than a segment can gain.
bool needs_vote(const Call& call, const Tuning& tuning);

// Whether the ranks first exchange their counts, which an all_to_allv's collectors need.
bool needs_counts(const Call& call, const Tuning& tuning);

// Resets `plan` and writes pass number `pass`, counted from 0. Returns whether another follows.
// A pass may have no steps. In a broadcast, `in` and `out` are the same buffer.
bool build_plan(const Call& call, const Tuning& tuning, size_t pass, Plan& plan);

}  // namespace ferry
