#include "collective/hierarchical/summation.hpp"

#include <utility>

namespace ferry::hierarchical {

Summation::Summation(const Pass& pass, const Lanes& lanes, Slice input, size_t count,
                     std::optional<Slice> result)
    : plan_(pass.plan),
      lanes_(lanes),
      top_(lanes.hierarchy().top()),
      input_(input),
      result_(result),
      sums_(pass.plan, count) {}

void Summation::run_stage(int stage, int chunk, Block units) {
  const int level = stage / 2;
  const bool moves = stage % 2 == 0;
  if (adds_in_turn(level)) {
    if (!moves) return;
    return lanes_.for_each_exchange(level, units,
                                    [&](const Exchange& each) { add_in_turn(each, level); });
  }
  Slice& first_landing = landings_[static_cast<size_t>(chunk)];
  if (moves) {
    size_t count = 0;
    lanes_.for_each_lane(level, units, [&](const Lane& lane) {
      const Exchange each(lanes_, level, lane);
      count += static_cast<size_t>(each.size() - 1) * share(each, level, each.me()).count;
    });
    first_landing = plan_.scratch(level == 0 ? input_.form : Form::partial, count);
  }
  Slice landings = first_landing;
  lanes_.for_each_exchange(level, units, [&](const Exchange& each) {
    moves ? move(each, level, landings) : add(each, level, landings);
  });
}

// Where the sum of the members up to `member` goes. This rank's own term may be in `sums_`, so
// until that has been added, the sum stays where the `first` term came.
Slice Summation::sum_after(int member, const Exchange& exchange, int level, Block block,
                           Slice first) {
  if (member == exchange.size() - 1 && level == top_ && result_)
    return plan_.after(*result_, block.offset);
  if (level > 0 && member < exchange.me()) return first;
  return plan_.after(sums_.as(Form::partial), block.offset);
}

void Summation::move(const Exchange& exchange, int level, Slice& landings) {
  const int me = exchange.me();
  const Block own = share(exchange, level, me);
  const Slice terms = source(level);
  exchange.for_each_other([&](int member) {
    send_block(plan_, exchange.rank(member), terms, share(exchange, level, member));
  });
  for (int member = 0; member < exchange.size(); ++member) {
    if (member == me) continue;
    if (member < 2 && adds_on_arrival(exchange, level)) {
      plan_.receive_reduce(exchange.rank(member), sum_after(1, exchange, level, own, {}),
                           plan_.after(terms, own.offset), landings, own.count);
    } else {
      plan_.receive(exchange.rank(member), landings, own.count);
    }
    landings = plan_.after(landings, own.count);
  }
}

void Summation::add(const Exchange& exchange, int level, Slice& landings) {
  const Block own = share(exchange, level, exchange.me());
  const auto next_term = [&](int member) {
    if (member == exchange.me()) return plan_.after(source(level), own.offset);
    return std::exchange(landings, plan_.after(landings, own.count));
  };
  const Slice first = next_term(0);
  if (exchange.size() == 1 && level == 0)  // the levels above take partial sums only
    plan_.convert(sum_after(0, exchange, level, own, first), first, own.count);
  Slice sum = first;
  for (int member = 1; member < exchange.size(); ++member) {
    const Slice term = next_term(member);
    const Slice next = sum_after(member, exchange, level, own, first);
    if (member > 1 || !adds_on_arrival(exchange, level)) plan_.reduce(next, sum, term, own.count);
    sum = next;
  }
}

// The owner takes one member's piece in each round, and adds it as it arrives.
void Summation::add_in_turn(const Exchange& exchange, int level) {
  const int me = exchange.me();
  const Block piece = exchange.piece();
  const Slice own = plan_.after(source(level), piece.offset);
  if (me != exchange.owner()) return plan_.send(exchange.rank(exchange.owner()), own, piece.count);
  if (exchange.size() == 1) {
    if (level == 0) plan_.convert(sum_after(0, exchange, level, piece, own), own, piece.count);
    return;
  }
  if (!landing_ || piece.count > spare_count_) {
    spare_count_ = piece.count;
    landing_.emplace(plan_, piece.count);
    first_.emplace(plan_, piece.count);
  }
  const Slice first = me < 2 ? own : first_->as(own.form);
  if (me >= 2) plan_.receive(exchange.rank(0), first, piece.count);
  Slice sum = first;
  for (int member = 1; member < exchange.size(); ++member) {
    if (member > 1 || me >= 2) plan_.end_round();
    const Slice next = sum_after(member, exchange, level, piece, first);
    if (member == me && me >= 2) {
      plan_.reduce(next, sum, own, piece.count);
    } else {
      plan_.receive_reduce(exchange.rank(member == me ? 0 : member), next, sum,
                           landing_->as(own.form), piece.count);
    }
    sum = next;
  }
  plan_.end_round();
}

}  // namespace ferry::hierarchical
