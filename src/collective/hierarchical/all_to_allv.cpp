// all_to_allv: short blocks go through collectors, and long ones pairwise.
//
// The ranks have compared their counts by then, and each collector has seen those of the blocks
// that it passes on. So no empty message is sent, and a sparse exchange costs little more than
// that.
#include "collective/choice.hpp"
#include "collective/families.hpp"
#include "collective/hierarchical/collectors.hpp"

namespace ferry::hierarchical {
namespace {

// Each message is a run of short blocks with no gaps, in a place that could hold the longest.
class ShortBlocks {
 public:
  ShortBlocks(const Pass& pass, size_t longest)
      : call_(pass.call),
        plan_(pass.plan),
        longest_(longest),
        collectors_(call_),
        members_(collectors_.members()),
        served_(collectors_.destinations(collectors_.me())),
        own_(scratch(static_cast<size_t>(call_.size))),
        collected_(scratch(members_ * served_.count)),
        sorted_(scratch(members_ * served_.count)),
        sorted_counts_(plan_.notes(served_.count)) {}

  void collect() {
    for (size_t member = 0; member < members_; ++member) {
      const Block ranks = collectors_.destinations(member);
      Slice packed = at(own_, ranks.offset);
      for (const Block& block : call_.in_blocks.subspan(ranks.offset, ranks.count))
        append(packed, plan_.in(block.offset), if_short(block.count));
    }
    plan_.end_round();
    collectors_.for_each_member(plan_, [&](size_t member, int rank) {
      const Block ranks = collectors_.destinations(member);
      size_t outgoing = 0;
      size_t incoming = 0;
      for (const Block& block : call_.in_blocks.subspan(ranks.offset, ranks.count))
        outgoing += if_short(block.count);
      for (size_t i = 0; i < served_.count; ++i) incoming += count_from(member, i);
      if (outgoing > 0) plan_.send(rank, at(own_, ranks.offset), outgoing);
      if (incoming > 0) plan_.receive(rank, row_of(member), incoming);
    });
  }

  void sort() {
    for (size_t member = 0; member < members_; ++member) {
      Slice source = row_of(member);
      for (size_t i = 0; i < served_.count; ++i) {
        const size_t count = count_from(member, i);
        place(plan_, plan_.after(at(sorted_, i * members_), sorted_counts_[i]), source, count);
        sorted_counts_[i] += count;
        source = plan_.after(source, count);
      }
    }
    plan_.end_round();
  }

  // What arrives goes where this rank's own blocks were packed.
  void deliver() {
    collectors_.for_each_delivery(
        plan_,
        [&](size_t i) {
          const auto rank = static_cast<int>(served_.offset + i);
          if (rank != call_.rank && sorted_counts_[i] > 0)
            plan_.send(rank, at(sorted_, i * members_), sorted_counts_[i]);
        },
        [&](int collector, Interval senders) {
          size_t count = 0;
          for (int position = senders.begin; position < senders.end; ++position)
            count += if_short(block_from(position).count);
          if (collector != call_.rank && count > 0)
            plan_.receive(collector, at(own_, size_t(senders.begin)), count);
        });
    const auto unpack = [&](int collector, Interval senders) {
      Slice source = collector != call_.rank
                         ? at(own_, size_t(senders.begin))
                         : at(sorted_, (size_t(call_.rank) - served_.offset) * members_);
      for (int position = senders.begin; position < senders.end; ++position) {
        const Block block = block_from(position);
        place(plan_, plan_.out(block.offset), source, if_short(block.count));
        source = plan_.after(source, if_short(block.count));
      }
    };
    collectors_.for_each_delivery(
        plan_, [](size_t) {}, unpack);
  }

 private:
  size_t if_short(size_t count) const { return count <= longest_ ? count : 0; }
  Slice scratch(size_t blocks) { return plan_.scratch(Form::input, blocks * longest_); }
  Slice at(Slice buffer, size_t block) const { return plan_.after(buffer, block * longest_); }
  void append(Slice& target, Slice source, size_t count) {
    place(plan_, target, source, count);
    target = plan_.after(target, count);
  }
  Slice row_of(size_t member) const {
    return member == collectors_.me() ? at(own_, served_.offset)
                                      : at(collected_, member * served_.count);
  }
  size_t count_from(size_t member, size_t i) const {
    return if_short(member == collectors_.me()
                        ? call_.in_blocks[served_.offset + i].count
                        : call_.collected_counts[member * served_.count + i]);
  }
  Block block_from(int position) const {
    return call_.out_blocks[static_cast<size_t>(call_.hierarchy->rank_at(position))];
  }

  const Call& call_;
  Plan& plan_;
  size_t longest_;
  Collectors collectors_;
  size_t members_;
  Block served_;
  Slice own_;
  Slice collected_;
  Slice sorted_;
  std::span<size_t> sorted_counts_;
};

}  // namespace

bool build_all_to_allv(const Pass& pass) {
  const size_t longest =
      std::min(limit::tiny_block_bytes / element_bytes(pass.call.dtype),
               pass.capacity(Form::input) / blocks_held_in_all_to_all(pass.call));
  if (pass.number > 0) {
    return pairwise::exchange_blocks({pass.call, pass.segment_bytes, pass.number - 1, pass.plan},
                                     longest + 1);
  }
  ShortBlocks blocks(pass, longest);
  blocks.collect();
  blocks.sort();
  blocks.deliver();
  return true;
}

}  // namespace ferry::hierarchical
