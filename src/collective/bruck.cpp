// Bruck's algorithms: ranks stand in a circle and send at distances 1, 2, 4 and so on.
//
// ceil(log2 P) exchanges at any P. all_gather passes on all it has, straight from `out`, and moves
// each block once. all_to_all moves a block once for each bit in the distance it has to go, so it
// sends log2(P) / 2 times the data and suits only small blocks.
#include "collective/families.hpp"

namespace ferry::bruck {
namespace {

// Moves the same part of every block of an all_to_all. A block that must travel distance d in all
// is always kept in the position of the rank d behind its holder, so its last hop puts it in place.
class Shuffle {
 public:
  Shuffle(const Pass& pass, Block part, size_t blocks_a_message)
      : plan_(pass.plan),
        team_(pass.everyone()),
        blocks_(pass.out_blocks()),
        part_(part),
        in_place_(pass.call.in_place),
        batch_(blocks_a_message),
        outgoing_(plan_.scratch(Form::input, batch_ * part.count)),
        incoming_(plan_.scratch(Form::input, batch_ * part.count)) {}

  // Out of place, a block is read from `in` at its first hop. In place, it might be overwritten
  // before then, so blocks first swap into their slots.
  void start() {
    if (!in_place_) return place(plan_, slot(0), origin(0), part_.count);
    for (int distance = 1; distance < team_.size - distance; ++distance) {
      place(plan_, incoming_, slot(distance), part_.count);
      place(plan_, slot(distance), origin(distance), part_.count);
      place(plan_, slot(team_.size - distance), incoming_, part_.count);
    }
  }

  // Moves on by `hop` every block whose distance has that bit.
  void advance(int hop) {
    const auto next = [hop](int distance) { return (distance + 1) | hop; };
    for (int first = hop; first < team_.size;) {
      size_t blocks = 0;
      for (int d = first; d < team_.size && blocks < batch_; d = next(d), ++blocks) {
        const bool first_hop = !in_place_ && (d & (hop - 1)) == 0;
        place(plan_, packed(outgoing_, blocks), first_hop ? origin(d) : slot(d), part_.count);
      }
      plan_.end_round();
      plan_.send(team_.ahead(hop), outgoing_, blocks * part_.count);
      plan_.receive(team_.behind(hop), incoming_, blocks * part_.count);
      plan_.end_round();
      for (size_t block = 0; block < blocks; ++block, first = next(first)) {
        place(plan_, slot(first), packed(incoming_, block), part_.count);
      }
    }
    plan_.end_round();
  }

 private:
  size_t offset(int rank) const { return blocks_[rank].offset + part_.offset; }
  Slice origin(int distance) const { return plan_.in(offset(team_.ahead(distance))); }
  Slice slot(int distance) const { return plan_.out(offset(team_.behind(distance))); }
  Slice packed(Slice buffer, size_t block) const {
    return plan_.after(buffer, block * part_.count);
  }

  Plan& plan_;
  Team team_;
  Blocks blocks_;
  Block part_;
  bool in_place_;
  size_t batch_;
  Slice outgoing_;
  Slice incoming_;
};

}  // namespace

void all_gather(Plan& plan, const Team& team, Slice data, const Blocks& pieces, int complete) {
  for (int held = 1; held < team.size; held *= 2) {
    const int length = std::min(held, team.size - held);
    const int to = team.behind(held);
    const int from = team.ahead(held);
    if (to != complete) {
      team.for_each_run(team.me, length,
                        [&](Interval run) { send_block(plan, to, data, pieces[run]); });
    }
    if (team.me != complete) {
      team.for_each_run(from, length,
                        [&](Interval run) { receive_block(plan, from, data, pieces[run]); });
    }
    plan.end_round();
  }
}

bool build_all_gather(const Pass& pass) {
  Plan& plan = pass.plan;
  const Blocks blocks = pass.out_blocks();
  place(plan, plan.out(blocks[pass.call.rank].offset), pass.contribution(), pass.call.count);
  plan.end_round();
  all_gather(plan, pass.everyone(), plan.out(), blocks);
  return false;
}

// A pass is one hop, of as much of each block as lets the hop fit in a segment.
bool build_all_to_all(const Pass& pass) {
  const auto size = static_cast<size_t>(pass.call.size);
  const size_t hops = 1 + std::bit_width((size - 1) / 2);
  const size_t hop = pass.number % hops;
  const size_t moving = size / 2;
  const size_t capacity = pass.capacity(Form::input);
  const Segment part =
      nth_segment(pass.number / hops, pass.call.count, std::max<size_t>(1, capacity / moving));

  Shuffle shuffle(pass, part, std::min(moving, capacity));
  if (hop == 0) shuffle.start();
  shuffle.advance(1 << hop);
  return part.more || hop + 1 < hops;
}

}  // namespace ferry::bruck
