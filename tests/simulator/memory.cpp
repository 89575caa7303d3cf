#include "memory.hpp"

#include <bit>
#include <functional>

namespace ferry::simulator {
namespace {

size_t extent_of(std::span<const Block> blocks) {
  size_t end = 0;
  for (const Block& block : blocks) end = std::max(end, block.offset + block.count);
  return end;
}

template <typename Cell>
bool overlap(std::span<Cell> one, std::span<Cell> other) {
  const std::less<> before;
  return before(one.data(), other.data() + other.size()) &&
         before(other.data(), one.data() + one.size());
}

template <typename Cell>
bool coincide(std::span<Cell> one, std::span<Cell> other) {
  return one.data() == other.data() && one.size() == other.size();
}

}  // namespace

Memory::Memory(const Scenario& scenario, int rank, const Arguments& arguments)
    : scenario_(scenario),
      rank_(rank),
      reduces_(reduces(scenario.operation)),
      cell_shift_(std::countr_zero(element_bytes(scenario.dtype))),
      partial_stride_(partial_bytes(scenario.dtype) >> cell_shift_) {
  Extent& in = extent(Role::in);
  Extent& out = extent(Role::out);
  in.cells = extent_of(arguments.in_blocks);
  out.cells = extent_of(arguments.out_blocks);
  if (!arguments.in_place) {
    out.first = in.cells;
  } else if (arguments.in_has_all && !arguments.out_has_all) {
    out.first = arguments.in_blocks[static_cast<size_t>(rank)].offset;
  } else if (arguments.out_has_all && !arguments.in_has_all) {
    in.first = arguments.out_blocks[static_cast<size_t>(rank)].offset;
  }
  if (!scenario.follows_data) return;

  callers_.resize(std::max(in.first + in.cells, out.first + out.cells));
  int number = 0;
  for (const Block& block : arguments.in_blocks) {
    for (size_t i = 0; i < block.count; ++i) {
      const Value value = input_value(rank, number, i);
      Cell& cell = callers_[in.first + block.offset + i];
      cell.token = value.token;
      cell.order = value.order;
      cell.content = Content::input;
    }
    ++number;
  }
}

void Memory::start_pass(size_t scratch_bytes) {
  extent(Role::scratch).cells = scratch_bytes >> cell_shift_;
  if (scenario_.follows_data) scratch_.assign(extent(Role::scratch).cells, Cell{});
}

inline Value Memory::View::read(size_t cell) const {
  const Cell& head = cells[cell];
  if (head.content == Content::undefined) violate("reads undefined data");
  for (size_t i = 0; i < stride; ++i) {
    if (cells[cell + i].content != (i == 0 ? content : Content::tail)) {
      violate("reads data in the wrong form");
    }
  }
  return {head.token, head.order};
}

inline void Memory::View::write(size_t cell, Value value) const {
  Cell& head = cells[cell];
  head.token = value.token;
  head.order = value.order;
  head.content = content;
  head.changed = true;
  for (size_t i = 1; i < stride; ++i) cells[cell + i].content = Content::tail;
}

inline Memory::View Memory::view(Slice slice, size_t count) {
  const bool partial = slice.form == Form::partial;
  View view{{}, partial ? partial_stride_ : 1, Content::input};
  if (reduces_) view.content = static_cast<Content>(slice.form);
  if (partial && (!reduces_ || slice.role != Role::scratch)) violate("misplaces a partial sum");
  if (count == 0) return view;

  const Extent& buffer = extent(slice.role);
  const size_t first = slice.offset >> cell_shift_;
  const size_t cells = count * view.stride;
  if ((slice.offset & ((view.stride << cell_shift_) - 1)) != 0) violate("splits an element");
  if (first > buffer.cells || cells > buffer.cells - first) violate("goes out of bounds");
  if (scenario_.follows_data) {
    std::vector<Cell>& storage = slice.role == Role::scratch ? scratch_ : callers_;
    view.cells = {&storage[buffer.first + first], cells};
  }
  return view;
}

inline Memory::View Memory::target(Slice slice, size_t count) {
  const bool broadcasts = scenario_.operation == Operation::broadcast && rank_ == scenario_.root;
  if (count > 0 && (slice.role == Role::in || (slice.role == Role::out && broadcasts))) {
    violate("writes its input");
  }
  return view(slice, count);
}

inline Memory::View Memory::operand(Slice slice, size_t count) {
  if (!reduces_ || slice.form == Form::result) violate("does arithmetic on a result");
  return view(slice, count);
}

inline void Memory::claim(const View& view, Use use) {
  constexpr uint32_t round_mask = (1 << 26) - 1;
  for (Cell& cell : view.cells) {
    const Use earlier = use_of(cell);
    if (earlier == Use::written || (earlier == Use::read && use == Use::written)) {
      violate("hazard between messages");
    }
    if (use == Use::read && cell.content == Content::undefined) violate("reads undefined data");
    cell.use = use;
    cell.round = round_ & round_mask;
  }
}

void Memory::reserve(const Step& message) {
  if (message.verb == Verb::send || message.verb == Verb::publish) {
    return claim(view(message.source, message.count), Use::read);
  }
  const View to = target(message.target, message.count);
  claim(to, Use::written);
  if (message.verb == Verb::receive) return;

  check_forms(message);
  if (message.other.role != Role::scratch) violate("has a landing outside scratch");
  claim(operand(message.other, message.count), Use::written);
  const View from = operand(message.source, message.count);
  if (!coincide(from.cells, to.cells)) claim(from, Use::read);
}

void Memory::check_forms(const Step& step) const {
  if (step.verb == Verb::copy) {
    if (reduces_ && step.target.form != step.source.form) violate("copies into another form");
  } else if (step.target.form == Form::input ||
             (step.verb == Verb::fill_identity && step.target.form != Form::result)) {
    violate("computes into the wrong form");
  }
}

inline void Memory::check_local_access(const View& target, const View& source) const {
  for (const Cell& cell : source.cells) {
    if (use_of(cell) == Use::written) violate("hazard: a local step reads what is arriving");
  }
  if (overlap(target.cells, source.cells) && !coincide(target.cells, source.cells)) {
    violate("hazard: a step's target overlaps its source");
  }
}

void Memory::run(const Step& local) {
  check_forms(local);
  const View to = target(local.target, local.count);
  for (const Cell& cell : to.cells) {
    if (use_of(cell) != Use::none) violate("hazard: a local step writes what a message uses");
  }
  if (local.verb == Verb::fill_identity) {
    for (size_t cell = 0; cell < to.cells.size(); ++cell) to.write(cell, {});
    return;
  }
  const bool copies = local.verb == Verb::copy;
  const View left = copies ? view(local.source, local.count) : operand(local.source, local.count);
  const View right = local.verb == Verb::reduce ? operand(local.other, local.count) : View{};
  check_local_access(to, left);
  check_local_access(to, right);
  if (copies && overlap(to.cells, left.cells)) violate("hazard: copies onto itself");
  for (size_t i = 0; i * to.stride < to.cells.size(); ++i) {
    Value value = left.read(i * left.stride);
    if (local.verb == Verb::reduce) value = combine(value, right.read(i * right.stride));
    to.write(i * to.stride, value);
  }
}

void Memory::deliver(const Step& receive, Memory& sender, const Step& send) {
  const bool adds = receive.verb == Verb::receive_reduce;
  const View message = sender.view(send.source, send.count);
  const View landing = view(adds ? receive.other : receive.target, receive.count);
  if (send.count * message.stride != receive.count * landing.stride) {
    violate("receives a message of another size");
  }
  if (message.content != landing.content) violate("receives a message in another form");
  if (!adds) {
    for (size_t cell = 0; cell < landing.cells.size(); cell += landing.stride) {
      landing.write(cell, message.read(cell));
    }
    return;
  }
  const View to = view(receive.target, receive.count);
  const View own = view(receive.source, receive.count);
  for (size_t i = 0; i * to.stride < to.cells.size(); ++i) {
    to.write(i * to.stride, combine(own.read(i * own.stride), message.read(i * message.stride)));
  }
  for (Cell& cell : landing.cells) cell.content = Content::undefined;
}

void Memory::check_output(const Arguments& arguments, std::span<const uint64_t> rank_sums) {
  const auto sum_before = [&](int rank) { return rank_sums[static_cast<size_t>(rank)]; };
  int number = 0;
  for (const Block& block : arguments.out_blocks) {
    const Origin origin = origin_of(scenario_, rank_, number);
    const uint64_t ranks = sum_before(origin.end_rank) - sum_before(origin.first_rank);
    const View out = view({Role::out, Form::result, block.offset << cell_shift_}, block.count);
    for (size_t i = 0; i < out.cells.size(); ++i) {
      if (out.read(i).token != ranks * token_of_place(origin.block, i)) {
        violate("has a wrong result in block ", number, ", element ", i);
      }
      out.cells[i].changed = false;
    }
    ++number;
  }
  for (const Cell& cell : callers_) {
    if (cell.changed) violate("writes between the blocks of its output");
  }
}

std::vector<uint32_t> Memory::orders() {
  const View out = view({Role::out, Form::result, 0}, extent(Role::out).cells);
  std::vector<uint32_t> orders;
  orders.reserve(out.cells.size());
  for (const Cell& cell : out.cells) orders.push_back(cell.order);
  return orders;
}

}  // namespace ferry::simulator
