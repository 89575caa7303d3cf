// What every algorithm starts from: the call, the pass to write, and its share of the data.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "collective/blocks.hpp"
#include "collective/call.hpp"
#include "collective/peers.hpp"
#include "collective/plan.hpp"

namespace ferry {

// The elements that one pass deals with.
struct Segment : Block {
  bool more = false;  // another pass follows
};

// Part number `number` when `total` elements go `capacity` at a time. Part 0 may be empty.
inline Segment nth_segment(size_t number, size_t total, size_t capacity) {
  const Block part = part_of({0, total}, {number * capacity, capacity});
  return {part, end_of(part) < total};
}

// Segments are longer on GPUs, which move a host-sized one in about the time that it takes to start
// a transfer.
constexpr size_t device_segment_bytes(size_t segment_bytes) {
  return std::max(segment_bytes, std::min(8 * segment_bytes, 32 * MiB));
}

struct Pass {
  const Call& call;
  size_t segment_bytes;
  size_t number;
  Plan& plan;

  Team everyone() const { return {call.size, call.rank}; }
  Blocks in_blocks() const { return {call.in_blocks, call.count}; }
  Blocks out_blocks() const { return {call.out_blocks, call.count}; }

  // How many elements fit in a segment; one at least. Their widths are powers of two.
  size_t capacity(Form form) const {
    const size_t fitting =
        std::max<size_t>(1, segment_bytes >> std::countr_zero(plan.bytes(form, 1)));
    return call.custom_unit == 0 ? fitting : round_up(fitting, call.custom_unit);
  }
  // This pass's share of a vector of `total` elements that is being reduced.
  Segment segment(size_t total) const {
    return nth_segment(number, total, capacity(Form::partial));
  }
  // This pass's share of each rank's piece. Cutting the whole vector into pieces first makes an
  // element's owner, and so the order of its sum, the same for any segment size.
  Segment part_of_pieces(const Blocks& pieces) const {
    return nth_segment(number, pieces.largest(), (capacity(Form::partial) + 1) / 2);
  }
  // Where this rank's own block is at the start of a gather.
  Slice contribution() const {
    return call.in_place ? plan.out(out_blocks()[call.rank].offset) : plan.in();
  }
};

// Scratch for `count` elements in any form, taken only if it is used.
class Spare {
 public:
  Spare(Plan& plan, size_t count) : plan_(plan), count_(count) {}

  Slice as(Form form) {
    if (offset_ == untaken) offset_ = plan_.scratch(Form::partial, count_).offset;
    return {Role::scratch, form, offset_};
  }

 private:
  static constexpr size_t untaken = SIZE_MAX;

  Plan& plan_;
  size_t count_;
  size_t offset_ = untaken;
};

// Two buffers for partial sums, so that one can be written while the other is being sent.
class Alternating {
 public:
  Alternating(Plan& plan, size_t count) : spares_{Spare(plan, count), Spare(plan, count)} {}

  Slice next(Form form) {
    turn_ ^= 1;
    return spares_[turn_].as(form);
  }

 private:
  std::array<Spare, 2> spares_;
  size_t turn_ = 0;
};

// Ends the round if that many more messages would make it too wide.
inline void make_room(Plan& plan, int messages) {
  if (plan.open_messages() + messages > 2 * reader_window) plan.end_round();
}

// Copies, unless the data is there already.
inline void place(Plan& plan, Slice target, Slice source, size_t count) {
  if (target != source && count > 0) plan.copy(target, source, count);
}

inline void send_block(Plan& plan, int peer, Slice buffer, Block block) {
  plan.send(peer, plan.after(buffer, block.offset), block.count);
}

inline void receive_block(Plan& plan, int peer, Slice buffer, Block block) {
  plan.receive(peer, plan.after(buffer, block.offset), block.count);
}

}  // namespace ferry
