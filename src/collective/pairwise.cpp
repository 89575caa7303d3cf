// Pairwise exchange: every block goes straight to the rank that wants it.
//
// P - 1 messages each way, a window of them a round, and no byte travels twice. All ranks go
// through the exchanges in one order, so each may group them into rounds as it likes.
#include <array>
#include <numeric>
#include <optional>

#include "collective/families.hpp"

namespace ferry::pairwise {
namespace {

// Bounds the length of a plan.
constexpr size_t turns_a_pass = 256;

// Groups the exchanges of an all_to_all into rounds, sends first. In place, what arrives waits in
// scratch until what it replaces has left.
class Round {
 public:
  Round(const Pass& pass, size_t scratch_capacity)
      : plan_(pass.plan),
        in_place_(pass.call.in_place),
        capacity_(scratch_capacity),
        scratch_(in_place_ ? plan_.scratch(Form::input, capacity_) : Slice{}) {}

  void exchange(int peer, std::optional<Block> outgoing, std::optional<Block> incoming) {
    if (!outgoing && !incoming) return;
    const bool overflows = in_place_ && incoming && buffered_ + incoming->count > capacity_;
    if (overflows || exchanges_ == peer_window) {
      post_receives();
      close();
    }
    ++exchanges_;
    if (outgoing) send_block(plan_, peer, plan_.in(), *outgoing);
    if (incoming) {
      arrivals_[arriving_++] = {peer, incoming->offset, incoming->count};
      buffered_ += incoming->count;
    }
  }

  void post_receives() {
    for_each_arrival([&](const Arrival& arrival, Slice buffered) {
      plan_.receive(arrival.peer, in_place_ ? buffered : plan_.out(arrival.offset), arrival.count);
    });
  }

  void close() {
    plan_.end_round();
    if (in_place_) {
      for_each_arrival([&](const Arrival& arrival, Slice buffered) {
        place(plan_, plan_.out(arrival.offset), buffered, arrival.count);
      });
      plan_.end_round();
    }
    arriving_ = buffered_ = 0;
    exchanges_ = 0;
  }

 private:
  struct Arrival {
    int peer;
    size_t offset;
    size_t count;
  };

  template <typename Visit>
  void for_each_arrival(Visit visit) const {
    Slice buffered = scratch_;
    for (size_t i = 0; i < arriving_; ++i) {
      visit(arrivals_[i], buffered);
      buffered = plan_.after(buffered, arrivals_[i].count);
    }
  }

  Plan& plan_;
  bool in_place_;
  size_t capacity_;
  Slice scratch_;
  std::array<Arrival, peer_window> arrivals_;
  size_t arriving_ = 0;
  size_t buffered_ = 0;
  int exchanges_ = 0;
};

// The first part of a block is always sent, even if empty. A later part is sent only if it has
// data.
std::optional<Block> travelling(Block block, Block part, size_t shortest) {
  if (block.count < shortest) return std::nullopt;
  if (part.offset > 0 && part.offset >= block.count) return std::nullopt;
  return part_of(block, part);
}

// Spreads each window's peers over all ranks, so that every round loads all links alike.
size_t stride_for(size_t ranks) {
  size_t stride = ranks <= peer_window ? 1 : ranks * 382 / 1000;  // the golden section
  while (std::gcd(stride, ranks) > 1) ++stride;
  return stride;
}

}  // namespace

// A peer may be working in place, with only one segment of scratch, so blocks travel a segment at a
// time. In turn t, rank r swaps part t / P with rank (t * stride - r) mod P, whose partner is
// r in turn.
bool exchange_blocks(const Pass& pass, size_t shortest) {
  const Team team = pass.everyone();
  const auto size = static_cast<size_t>(team.size);
  const Blocks outgoing = pass.in_blocks();
  const Blocks incoming = pass.out_blocks();
  // A receiver that may have room to spare cannot know how many parts would come.
  const bool whole = pass.call.allows_short_blocks;
  const size_t largest = std::max(outgoing.largest(), incoming.largest());
  const size_t capacity = std::max(pass.capacity(Form::input), whole ? largest : 0);
  const size_t turns = size * (largest <= capacity ? 1 : (largest - 1) / capacity + 1);
  const Segment share = nth_segment(pass.number, turns, turns_a_pass);

  const size_t stride = stride_for(size);
  Round round(pass, std::min(capacity, incoming.total(team.size)));
  for (size_t turn = share.offset; turn < end_of(share); ++turn) {
    const int peer = team.wrap(static_cast<int>(turn % size * stride % size) - team.me);
    const Block part{turn / size * capacity, capacity};
    if (peer != team.me) {
      round.exchange(peer, travelling(outgoing[peer], part, shortest),
                     travelling(incoming[peer], part, shortest));
    }
  }
  round.post_receives();
  if (!share.more && !pass.call.in_place && incoming[team.me].count >= shortest) {
    const Block own = incoming[team.me];
    place(pass.plan, pass.plan.out(own.offset), pass.plan.in(outgoing[team.me].offset), own.count);
  }
  round.close();
  return share.more;
}

bool build_all_to_all(const Pass& pass) { return exchange_blocks(pass, 0); }

// One message of each round is reduced as it arrives. Small ones come several to a round, and the
// others are added once it is over. A GPU cannot reduce on arrival, so it takes many of any size.
void reduce_scatter(const Pass& pass, Slice target, Slice source, const Blocks& blocks,
                    Block part) {
  Plan& plan = pass.plan;
  const Team team = pass.everyone();
  const Block own = part_of(blocks[team.me], part);
  const size_t bytes = plan.bytes(Form::input, part_of({0, blocks.largest()}, part).count);
  size_t room = bytes > wide_round_bytes ? 0 : pass.segment_bytes;
  if (pass.call.on_device)
    room =
        pass.call.all_on_device ? 3 * pass.segment_bytes : device_segment_bytes(pass.segment_bytes);
  const size_t fitting = room / std::max<size_t>(bytes, 1);
  const int width = static_cast<int>(
      std::clamp<size_t>(fitting, 1, static_cast<size_t>(std::min(peer_window, team.size - 1))));

  const Slice landings = plan.scratch(Form::input, static_cast<size_t>(width) * own.count);
  Spare partial(plan, own.count);
  Slice sum = plan.after(source, own.offset);
  const auto sum_after = [&](int distance) {
    return distance == team.size - 1 ? target : partial.as(Form::partial);
  };
  for (int first = 1; first < team.size; first += width) {
    const int end = std::min(first + width, team.size);
    const auto landing = [&](int distance) {
      return plan.after(landings, static_cast<size_t>(distance - first) * own.count);
    };
    for (int d = first; d < end; ++d) {
      send_block(plan, team.ahead(d), source, part_of(blocks[team.ahead(d)], part));
    }
    plan.receive_reduce(team.behind(first), sum_after(first), sum, landing(first), own.count);
    for (int d = first + 1; d < end; ++d) plan.receive(team.behind(d), landing(d), own.count);
    plan.end_round();
    sum = sum_after(first);
    for (int d = first + 1; d < end; ++d) plan.reduce(sum_after(d), sum, landing(d), own.count);
    plan.end_round();
  }
}

bool build_reduce_scatter(const Pass& pass) {
  const Blocks blocks = pass.in_blocks();
  const Segment part = pass.segment(blocks.largest());
  const Slice target = pass.plan.out(std::min(part.offset, pass.call.count));
  reduce_scatter(pass, target, pass.plan.in(), blocks, part);
  return part.more;
}

}  // namespace ferry::pairwise
