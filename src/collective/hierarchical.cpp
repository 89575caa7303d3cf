// Several nodes: one rank of each is its leader, and passes results on to the node's other ranks.
//
// Only leaders talk between nodes, each to O(log N) of the N others. The data of a broadcast or an
// all_gather enters a node once, and that of a long all_reduce less than twice. A short all_reduce
// enters once in each of its log2(N) rounds, since latency matters more than bytes there.
#include "collective/choice.hpp"
#include "collective/families.hpp"
#include "collective/nodes.hpp"

namespace ferry::hierarchical {
namespace {

// A broadcast flows in chunks, so that every link and every node's memory work at once.
constexpr size_t chunk_bytes = 512 * KiB;
constexpr size_t device_chunk_bytes = device_segment_bytes(chunk_bytes);
constexpr size_t most_chunks = 64;

// The two teams that a rank may belong to: its node, and the leaders. The root leads its own node,
// and the lowest rank leads any other.
struct Levels {
  Levels(const Call& call, int root) : root_node(call.nodes->node_of(root)) {
    const Nodes& nodes = *call.nodes;
    const int here = nodes.node_of(call.rank);
    const std::span<const int> neighbours = nodes.ranks_on(here);
    const auto member = [&](int rank) { return nodes.position_of(rank) - nodes.start_of(here); };
    node = {static_cast<int>(neighbours.size()), member(call.rank), neighbours};
    leaders = {nodes.count(), here, nodes.leaders(), root_node, root};
    leader = here == root_node ? member(root) : 0;
  }

  bool is_leader() const { return node.me == leader; }

  Team node;
  Team leaders;
  int leader = 0;  // a member of `node`
  int root_node;   // a member of `leaders`
};

// A chain uses each link once, but the data has to be long enough to fill it.
int fan_out(size_t bytes, size_t chunks, int nodes) {
  if (chunks >= static_cast<size_t>(nodes)) return 1;
  return bytes <= limit::short_vector_bytes ? tree::wide_radix : 2;
}

// A reduction has two stages, and each may take as much scratch as a flat algorithm.
// Between few hosts it takes less: pieces that a socket's buffer can hold keep the link busy while
// the node does its own stage.
Segment half_segment(const Pass& pass) {
  constexpr size_t piece_bytes = 256 * KiB;
  const size_t pieces = static_cast<size_t>(pass.call.nodes->count()) * piece_bytes;
  size_t capacity = (pass.capacity(Form::partial) + 1) / 2;
  if (!pass.call.all_on_device)
    capacity = std::min(capacity, pieces / pass.plan.bytes(Form::partial, 1));
  return nth_segment(pass.number, pass.call.count, capacity);
}

// A short vector is reduced whole, up a tree. So is any vector on two ranks, where cutting it into
// pieces would save nothing.
void reduce_within(const Pass& pass, const Team& team, int root, Slice target, Slice source,
                   size_t count) {
  const size_t bytes = pass.plan.bytes(Form::input, pass.call.count);
  if (team.size <= 2 || bytes <= limit::short_vector_bytes) {
    tree::reduce(pass.plan, team, root, tree::radix_for(bytes), target, source, count);
  } else {
    halving::reduce(pass.plan, team, root, target, source, count);
  }
}

// Returns where the leader has its node's partial sum.
Slice reduce_on_node(const Pass& pass, const Levels& levels, Block segment) {
  const Slice sum = pass.plan.scratch(Form::partial, segment.count);
  reduce_within(pass, levels.node, levels.leader, sum, pass.plan.in(segment.offset), segment.count);
  return sum;
}

// Gathers `count` elements from every rank into `line`, ordered by node.
void gather_lined_up(const Pass& pass, Slice line, Slice own, size_t count) {
  Plan& plan = pass.plan;
  const Nodes& nodes = *pass.call.nodes;
  const Levels levels(pass.call, 0);
  const Blocks by_rank({}, count);
  const Blocks by_node = Blocks::grouped(nodes.starts(), count);

  place(plan, plan.after(line, by_rank[nodes.position_of(pass.call.rank)].offset), own, count);
  plan.end_round();
  tree::gather(plan, levels.node, levels.leader,
               plan.after(line, by_node[levels.leaders.me].offset), by_rank);
  if (levels.is_leader()) bruck::all_gather(plan, levels.leaders, line, by_node);
  publish::broadcast(plan, levels.node, levels.leader, line, by_rank.total(pass.call.size));
}

}  // namespace

bool build_barrier(const Pass& pass) {
  Plan& plan = pass.plan;
  const Levels levels(pass.call, 0);
  tree::gather(plan, levels.node, levels.leader, plan.out(), Blocks({}, 0));
  if (levels.is_leader()) doubling::barrier(plan, levels.leaders);
  publish::broadcast(plan, levels.node, levels.leader, plan.out(), 0);
  return false;
}

// A leader takes in one chunk while it passes on the one before.
bool build_broadcast(const Pass& pass) {
  Plan& plan = pass.plan;
  const Levels levels(pass.call, pass.call.root);
  const Team& leaders = levels.leaders;
  const size_t bytes = plan.bytes(Form::input, pass.call.count);
  const size_t wanted = pass.call.all_on_device ? device_chunk_bytes : chunk_bytes;
  const size_t chunks =
      std::clamp<size_t>(bytes / std::min(wanted, pass.segment_bytes), 1, most_chunks);
  const Blocks chunk = Blocks::cut(pass.call.count, static_cast<int>(chunks));
  const HeapTree tree(leaders, levels.root_node, fan_out(bytes, chunks, leaders.size));

  const auto take_in = [&](int number) {
    if (!levels.is_leader() || tree.is_root() || number == static_cast<int>(chunks)) return;
    receive_block(plan, leaders.rank(tree.parent()), plan.out(), chunk[number]);
  };
  take_in(0);
  plan.end_round();
  for (int number = 0; number < static_cast<int>(chunks); ++number) {
    const Block block = chunk[number];
    if (levels.is_leader()) {
      tree.for_each_child(
          [&](int child) { send_block(plan, leaders.rank(child), plan.out(), block); });
    }
    take_in(number + 1);
    publish::broadcast(plan, levels.node, levels.leader, plan.out(block.offset), block.count);
  }
  return false;
}

bool build_reduce(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Levels levels(call, call.root);
  const Segment segment = half_segment(pass);
  const Slice sum = reduce_on_node(pass, levels, segment);
  if (levels.is_leader()) {
    const Slice target = call.rank == call.root ? plan.out(segment.offset)
                                                : plan.scratch(Form::result, segment.count);
    reduce_within(pass, levels.leaders, levels.root_node, target, sum, segment.count);
  }
  return segment.more;
}

bool build_all_reduce(const Pass& pass) {
  Plan& plan = pass.plan;
  const Levels levels(pass.call, 0);
  const Segment segment = half_segment(pass);
  const Slice sum = reduce_on_node(pass, levels, segment);
  const Slice result = plan.out(segment.offset);
  if (levels.is_leader()) {
    if (plan.bytes(Form::input, pass.call.count) <= limit::short_vector_bytes) {
      doubling::all_reduce(plan, levels.leaders, result, sum, segment.count, false);
    } else {
      halving::all_reduce(plan, levels.leaders, result, sum, segment.count);
    }
  }
  publish::broadcast(plan, levels.node, levels.leader, result, segment.count);
  return segment.more;
}

// Unless a node's blocks are neighbours in `out`, a part of each is gathered in scratch and then
// sorted into place.
bool build_all_gather(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  if (call.nodes->are_consecutive()) {
    gather_lined_up(pass, plan.out(), pass.contribution(), call.count);
    return false;
  }
  const size_t room = pass.capacity(Form::input) / static_cast<size_t>(call.size);
  if (room == 0) return bruck::build_all_gather(pass);  // which needs no scratch

  const Segment part = nth_segment(pass.number, call.count, room);
  const Blocks parts({}, part.count);
  const Slice line = plan.scratch(Form::input, parts.total(call.size));
  gather_lined_up(pass, line, plan.after(pass.contribution(), part.offset), part.count);
  for (int rank = 0; rank < call.size; ++rank) {
    place(plan, plan.out(pass.out_blocks()[rank].offset + part.offset),
          plan.after(line, parts[call.nodes->position_of(rank)].offset), part.count);
  }
  plan.end_round();
  return part.more;
}

}  // namespace ferry::hierarchical
