// Doing a plan's steps on host memory.
#pragma once

#include "engine/plan_cache.hpp"

namespace ferry {

// What the steps of one call work on.
struct Operands {
  std::array<std::byte*, 3> buffers{};  // by Role
  const Reduction* reduction = nullptr;

  // By number, because a step of no elements may have an offset into a null buffer.
  std::byte* at(Slice slice) const {
    const auto start = reinterpret_cast<uintptr_t>(buffers[static_cast<size_t>(slice.role)]);
    return reinterpret_cast<std::byte*>(start + slice.offset);
  }
  Source source(Slice slice) const { return {at(slice), slice.form}; }
  Target target(Slice slice) const { return {at(slice), slice.form}; }

  // A local step, or a receive_reduce with `other` as its message. `output_bytes` is the length of
  // the whole step's output, of which this may be a part.
  [[gnu::always_inline]] void compute(const Step& step, const std::byte* other, size_t bytes,
                                      size_t output_bytes) const {
    switch (step.verb) {
      case Verb::copy: return copy_own(at(step.target), at(step.source), bytes, output_bytes);
      case Verb::convert:
        return convert(*reduction, target(step.target), source(step.source), step.count);
      case Verb::fill_identity: return fill_identity(*reduction, at(step.target), step.count);
      default:
        return reduce(*reduction, target(step.target), source(step.source),
                      {other, step.other.form}, step.count);
    }
  }
};

// The fast path: does the steps of a short plan one after another, from `step` on, for as long as
// each can be done at once. Such a call is over in the time that posting its transfers would take.
// Gives the first step that is not done.
//
// `once_sent` runs as soon as no peer is waiting for this rank, and says whether receives may spin.
template <typename OnceSent>
[[gnu::always_inline]] inline const Step* run_at_once(Messenger& messenger, Context& context,
                                                      const Pass& pass, const Step* step,
                                                      const Operands& operands, uint32_t number,
                                                      OnceSent once_sent) {
  const Step* const end = std::to_address(pass.plan.steps().end());
  const ShortStep* bound = pass.short_steps.data() + (step - pass.plan.steps().data());
  const auto send = [&]() __attribute__((always_inline)) {
    return messenger.eager().send_whole(*bound->peer, bound->envelope, number,
                                        operands.at(step->source));
  };
  for (; step != end && is_send(step->verb) && send(); ++step) ++bound;
  const bool may_spin = once_sent();

  const auto is_awaited = [&](const Envelope& envelope) {
    return envelope.tag == number && envelope.equals_but_for_tag(bound->envelope);
  };
  const auto take = [&](const Envelope&, Bytes payload) __attribute__((always_inline)) {
    if (step->verb == Verb::receive)
      return plain_copy(operands.at(step->target), payload.data(), payload.size());
    operands.compute(*step, payload.data(), 0, 0);
  };
  for (; step != end; ++step, ++bound) {
    if (step->verb == Verb::end_round) continue;
    if (!is_transfer(step->verb)) {
      if (step->count > 0)
        operands.compute(*step, operands.at(step->other), bound->envelope.size, 0);
    } else if (is_send(step->verb)
                   ? !send()
                   : !messenger.receive_whole(context, *bound->peer, bound->envelope, number,
                                              may_spin, is_awaited, take)) {
      break;
    }
  }
  return step;
}

}  // namespace ferry
