#include "collective/hierarchical/lanes.hpp"

namespace ferry::hierarchical {
namespace {

// What a NIC moves in the time of one more round.
constexpr size_t least_bytes_across_nodes = 32 * KiB;
// Ranks that share cores gain only what the other cores can take over.
constexpr size_t least_crowded_part_bytes = 32 * KiB;

}  // namespace

Block Line::elements(Block units) const {
  if (!blocks_.is_listed()) {
    const size_t each = part_of(blocks_[0], part_).count;
    return {units.offset * each, units.count * each};
  }
  Block elements;
  for (size_t unit = 0; unit < end_of(units); ++unit) {
    (unit < units.offset ? elements.offset : elements.count) +=
        part_of(blocks_[static_cast<int>(unit)], part_).count;
  }
  return elements;
}

Exchange::Exchange(const Lanes& lanes, int level, const Lane& lane)
    : lanes_(lanes), lane_(lane), level_(level) {
  const Hierarchy& hierarchy = lanes.hierarchy_;
  const int group = hierarchy.group_of(level, lanes.rank_);
  members_ = hierarchy.members(level, group);
  me_ = hierarchy.group_of(level - 1, lanes.rank_) - members_.begin;
  root_ = lanes.root_member(level, group);
}

int Exchange::rank(int member) const {
  return lanes_.owner(level_ - 1, members_.begin + member, lane_);
}

Interval Exchange::positions(int member) const {
  return lanes_.hierarchy_.positions(level_ - 1, members_.begin + member);
}

Block Exchange::piece() const { return lanes_.line_.elements(lane_.units); }

std::optional<Block> Exchange::share(int member) const {
  const Interval parts = parts_of(member);
  if (parts.size() == 0) return std::nullopt;
  return lanes_.line_.elements(lanes_.units_of(lane_.units, level_, parts));
}

// The inverse of what Lanes::owner does at one level.
Interval Exchange::parts_of(int member) const {
  if (!lanes_.is_split(level_)) return {0, member == owner() ? 1 : 0};
  if (lanes_.spares_root(level_))
    return {member > root_ ? member - 1 : member, member >= root_ ? member : member + 1};
  const auto first = [&](int of) { return (of * lanes_.parts(level_) + size() - 1) / size(); };
  return {first(member), first(member + 1)};
}

Lanes::Lanes(const Pass& pass, int root, const Line& line)
    : hierarchy_(*pass.call.hierarchy),
      plan_(pass.plan),
      line_(line),
      rank_(pass.call.rank),
      root_(root) {}

void Lanes::split_top_without_root() {
  spares_root_ = true;
  parts_[static_cast<size_t>(hierarchy_.top())] = hierarchy_.widest(hierarchy_.top()) - 1;
}

void Lanes::split_long_pieces(int end, size_t units, size_t bytes, size_t least_bytes) {
  const bool is_long = bytes >= shortest_chunk_bytes;  // its lanes share the links between sockets
  size_t bytes_a_node = bytes;                         // its lanes may share one NIC
  for (int level = 0; level < end; ++level) {
    const auto widest = static_cast<size_t>(hierarchy_.widest(level));
    const bool across_nodes = level > hierarchy_.node_level();
    const bool pays = across_nodes ? bytes_a_node * (widest - 1) > least_bytes_across_nodes
                      : hierarchy_.crowded() ? bytes / widest >= least_crowded_part_bytes
                                             : bytes * (widest - 1) >= least_bytes || is_long;
    if (!pays || units < widest) continue;
    split(level);
    units /= widest;
    bytes /= widest;
    if (across_nodes) bytes_a_node /= widest;
  }
}

Lane Lanes::lane_of(size_t unit, int end, Block whole) const {
  Lane lane{whole};
  for (int level = 0; level < end; ++level) {
    const Blocks cut = Blocks::cut(lane.units.count, parts(level));
    lane = narrowed(lane, level, cut.member_with(unit - lane.units.offset));
  }
  return lane;
}

int Lanes::owner(int level, int group, const Lane& lane) const {
  for (; level >= 0; --level) {
    const Interval members = hierarchy_.members(level, group);
    const int part = lane.parts[static_cast<size_t>(level)];
    int member = part * members.size() / parts(level);
    if (!is_split(level)) member = std::max(root_member(level, group), 0);
    if (spares_root(level)) member = part < root_member(level, group) ? part : part + 1;
    group = members.begin + member;
  }
  return hierarchy_.rank_at(group);
}

Block Lanes::units_of(Block units, int level, Interval parts) const {
  return part_of(units, Blocks::cut(units.count, this->parts(level))[parts]);
}

Lane Lanes::narrowed(Lane lane, int level, int part) const {
  lane.units = units_of(lane.units, level, {part, part + 1});
  lane.parts[static_cast<size_t>(level)] = static_cast<uint8_t>(part);
  return lane;
}

int Lanes::root_member(int level, int group) const {
  const Interval positions = hierarchy_.positions(level, group);
  const int position = hierarchy_.position_of(root_);
  if (position < positions.begin || position >= positions.end) return Exchange::nobody;
  return hierarchy_.group_of(level - 1, root_) - hierarchy_.members(level, group).begin;
}

void spread(Plan& plan, const Exchange& exchange, Slice data, int complete) {
  if (const std::optional<Block> own = exchange.share(exchange.me())) {
    const bool skips = complete != Exchange::nobody && complete != exchange.me();
    const auto send = exchange.size() - (skips ? 2 : 1) > 1 ? &Plan::publish : &Plan::send;
    exchange.for_each_other([&](int member) {
      if (member != complete)
        (plan.*send)(exchange.rank(member), plan.after(data, own->offset), own->count);
    });
  }
  if (exchange.me() == complete) return;
  exchange.for_each_other([&](int member) {
    if (const std::optional<Block> share = exchange.share(member))
      receive_block(plan, exchange.rank(member), data, *share);
  });
}

}  // namespace ferry::hierarchical
