#include "collective/rules.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "collective/blocks.hpp"

namespace ferry {
namespace {

using Section = TuningRules::Section;

size_t shared_bytes(const Call& call) {
  if (!has_shared_size(call.operation)) return 0;
  const size_t width = element_bytes(call.dtype);
  const auto mean_bytes = [&](std::span<const Block> blocks) {
    return Blocks(blocks, call.count).total(call.size) * width / static_cast<size_t>(call.size);
  };
  if (call.operation == Operation::all_gatherv) return mean_bytes(call.out_blocks);
  if (call.operation == Operation::reduce_scatterv) return mean_bytes(call.in_blocks);
  return call.count * width;
}

std::optional<size_t> last_threshold(const std::vector<Section>& sections, const JobShape& shape,
                                     std::optional<size_t> Section::*threshold) {
  std::optional<size_t> value;
  for (const Section& section : sections) {
    if (section.*threshold && section.fits(shape)) value = section.*threshold;
  }
  return value;
}

}  // namespace

bool TuningRules::cover(const JobShape& shape) const {
  return std::any_of(sections.begin(), sections.end(),
                     [&](const Section& section) { return section.fits(shape); });
}

Algorithm TuningRules::algorithm(const JobShape& shape, const Call& call) const {
  const size_t bytes = shared_bytes(call);
  Algorithm chosen = Algorithm::automatic;
  for (const Section& section : sections) {
    if (!section.fits(shape)) continue;
    for (const Rule& rule : section.rules) {
      if (rule.operation == call.operation && rule.bytes.holds(bytes)) chosen = rule.algorithm;
    }
  }
  return chosen;
}

std::optional<size_t> TuningRules::segment_bytes(const JobShape& shape) const {
  return last_threshold(sections, shape, &Section::segment_bytes);
}

std::optional<size_t> TuningRules::eager_limit(const JobShape& shape) const {
  return last_threshold(sections, shape, &Section::eager_limit);
}

uint64_t TuningRules::digest() const {
  uint64_t digest = 0;
  const auto add = [&](auto... values) {
    ((digest = mix(digest, static_cast<uint64_t>(values))), ...);
  };
  for (const Section& section : sections) {
    add(section.ranks.first, section.ranks.last, section.nodes.first, section.nodes.last);
    add(section.transport.has_value(), section.transport.value_or(TransportChoice::automatic));
    add(section.segment_bytes.value_or(SIZE_MAX), section.eager_limit.value_or(SIZE_MAX));
    add(section.rules.size());
    for (const Rule& rule : section.rules) {
      add(rule.operation, rule.bytes.first, rule.bytes.last, rule.algorithm);
    }
  }
  return digest;
}

}  // namespace ferry
