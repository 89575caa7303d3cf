// What a tuning file says. Its rules use only facts that all ranks of a call share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.hpp"
#include "collective/algorithm.hpp"
#include "collective/call.hpp"

namespace ferry {

// The ranks, nodes and transport of a job, or of one of its communicators.
struct JobShape {
  size_t ranks = 1;
  size_t nodes = 1;
  TransportChoice transport = TransportChoice::automatic;
};

// Whether all ranks know a size for a call: its bytes a rank, or their mean in a v-form.
constexpr bool has_shared_size(Operation operation) {
  return operation != Operation::barrier && !has_pair_counts(operation);
}

// Wherever two sections or rules apply, the later one holds.
struct TuningRules {
  struct Range {
    size_t first = 0;
    size_t last = SIZE_MAX;

    bool holds(size_t value) const { return first <= value && value <= last; }
  };

  struct Rule {
    Operation operation;
    Range bytes;
    Algorithm algorithm;
  };

  struct Section {
    Range ranks, nodes;
    std::optional<TransportChoice> transport;  // none: any

    std::optional<size_t> segment_bytes, eager_limit;
    std::vector<Rule> rules;

    bool fits(const JobShape& shape) const {
      return ranks.holds(shape.ranks) && nodes.holds(shape.nodes) &&
             transport.value_or(shape.transport) == shape.transport;
    }
  };

  std::vector<Section> sections;

  // ---- rules.cpp
  bool cover(const JobShape& shape) const;
  // `automatic` where no rule applies.
  Algorithm algorithm(const JobShape& shape, const Call& call) const;
  std::optional<size_t> segment_bytes(const JobShape& shape) const;
  std::optional<size_t> eager_limit(const JobShape& shape) const;
  // Ignores how the text was written. 0 if there are no sections.
  uint64_t digest() const;

  // ---- rules_text.cpp
  // Throws INVALID, as in "ORIGIN, line 3: ...".
  static TuningRules read(std::string_view text, const std::string& origin);
};

// The line that opens a section for this shape alone.
std::string section_heading(const JobShape& shape);

}  // namespace ferry
