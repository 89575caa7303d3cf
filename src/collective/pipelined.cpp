// Pairwise reduction as a pipeline, for ranks that all have their buffers on GPUs.
//
// In one round a rank exchanges part k of the blocks with all its peers, adds up part k - 1, and,
// in an all_reduce, exchanges the sums of part k - 2. So the links and the kernels work at once.
// It adds in the order of pairwise::reduce_scatter, and so gives the same bits.
#include "collective/families.hpp"

namespace ferry::pipelined {
namespace {

// Bounds the length of a plan. The pipeline drains at the end of a pass.
constexpr size_t parts_a_pass = 32;

class Pipeline {
 public:
  // `sums` is where the sum of this rank's block starts.
  Pipeline(const Pass& pass, const Blocks& blocks, Slice sums)
      : plan_(pass.plan),
        team_(pass.everyone()),
        blocks_(blocks),
        sums_(sums),
        // A round moves about a segment, unless the messages would get short.
        part_count_(std::max<size_t>(
            1, pass.capacity(Form::partial) / static_cast<size_t>(std::min(team_.size, 8)))),
        parts_(nth_segment(pass.number, (blocks.largest() + part_count_ - 1) / part_count_,
                           parts_a_pass)),
        room_(std::min(part_count_, blocks[team_.me].count)),
        landings_(plan_.scratch(Form::input, std::min<size_t>(parts_.count, 2) * peers() * room_)),
        partial_(plan_, room_) {}

  // Returns whether another pass follows.
  bool write(bool shares_sums) {
    for (size_t round = 0; round < parts_.count + 2; ++round) {
      if (round < parts_.count) exchange_inputs(round);
      if (round >= 2 && shares_sums) exchange_sums(round - 2);
      if (round >= 1 && round <= parts_.count) add_up(round - 1);
      plan_.end_round();
    }
    return parts_.more;
  }

 private:
  size_t peers() const { return static_cast<size_t>(team_.size - 1); }
  Block part(int member, size_t number) const {
    return part_of(blocks_[member], {(parts_.offset + number) * part_count_, part_count_});
  }
  Slice landing(size_t number, int distance) const {
    return plan_.after(landings_,
                       (number % 2 * peers() + static_cast<size_t>(distance - 1)) * room_);
  }
  Slice sum(size_t number) const {
    return plan_.after(sums_, part(team_.me, number).offset - blocks_[team_.me].offset);
  }

  void exchange_inputs(size_t number) {
    for (int d = 1; d < team_.size; ++d) {
      send_block(plan_, team_.ahead(d), plan_.in(), part(team_.ahead(d), number));
      plan_.receive(team_.behind(d), landing(number, d), part(team_.me, number).count);
    }
  }

  void add_up(size_t number) {
    const Block own = part(team_.me, number);
    Slice so_far = plan_.in(own.offset);
    for (int d = 1; d < team_.size; ++d) {
      const Slice next = d == team_.size - 1 ? sum(number) : partial_.as(Form::partial);
      plan_.reduce(next, so_far, landing(number, d), own.count);
      so_far = next;
    }
  }

  void exchange_sums(size_t number) {
    for (int d = 1; d < team_.size; ++d) {
      plan_.send(team_.ahead(d), sum(number), part(team_.me, number).count);
      receive_block(plan_, team_.behind(d), plan_.out(), part(team_.behind(d), number));
    }
  }

  Plan& plan_;
  const Team team_;
  const Blocks blocks_;
  const Slice sums_;
  const size_t part_count_;  // of elements in a whole part
  const Segment parts_;      // this pass's
  const size_t room_;
  const Slice landings_;
  Spare partial_;
};

}  // namespace

bool build_reduce_scatter(const Pass& pass) {
  return Pipeline(pass, pass.in_blocks(), pass.plan.out()).write(false);
}

bool build_all_reduce(const Pass& pass) {
  const Blocks pieces = Blocks::cut(pass.call.count, pass.call.size);
  return Pipeline(pass, pieces, pass.plan.out(pieces[pass.call.rank].offset)).write(true);
}

}  // namespace ferry::pipelined
