// Doing a plan's steps.
#pragma once

#include "engine/plan_cache.hpp"
#include "gpu/scratch.hpp"

namespace ferry {

struct Operands;
// In custom_steps.cpp. With a GPU, the buffers may be in any memory, and the host waits for it.
void compute_custom(Operands operands, const Step& step, const std::byte* message);
void compute_custom_on(Gpu& gpu, ScratchPool& pool, const Operands& operands, const Step& step);

// What the steps of one call work on.
struct Operands {
  std::array<std::byte*, 3> buffers{};  // by Role
  const Reduction* reduction = nullptr;
  const CollectiveArguments* call = nullptr;  // for an operator of the caller's own

  // By number, because a step of no elements may have an offset into a null buffer.
  std::byte* at(Slice slice) const {
    const auto start = reinterpret_cast<uintptr_t>(buffers[static_cast<size_t>(slice.role)]);
    return reinterpret_cast<std::byte*>(start + slice.offset);
  }
  Source source(Slice slice) const { return {at(slice), slice.form}; }
  Target target(Slice slice) const { return {at(slice), slice.form}; }

  // A local step, or a receive_reduce with `other` as its message.
  [[gnu::always_inline]] void compute(const Step& step, const std::byte* other, size_t bytes,
                                      bool streams = false) const {
    if (reduction->op == custom_op) [[unlikely]]
      return compute_custom(*this, step, other);
    switch (step.verb) {
      case Verb::copy:
        if (streams) return copy_with(Stores::streaming, at(step.target), at(step.source), bytes);
        return copy_bytes(at(step.target), at(step.source), bytes);
      case Verb::convert:
        return convert(*reduction, target(step.target), source(step.source), step.count);
      case Verb::fill_identity: return fill_identity(*reduction, at(step.target), step.count);
      default:
        return reduce(*reduction, target(step.target), source(step.source),
                      {other, step.other.form}, step.count);
    }
  }
  // Queues the same, with its message where the step says.
  void compute_on(Gpu& gpu, const Step& step, size_t bytes, Gpu::Foreign foreign) const {
    switch (step.verb) {
      case Verb::copy: return gpu.copy(at(step.target), at(step.source), bytes);
      case Verb::convert:
        return gpu.convert(*reduction, target(step.target), source(step.source), step.count,
                           foreign);
      case Verb::fill_identity:
        return gpu.fill_identity(*reduction, at(step.target), step.count, foreign);
      default:
        return gpu.reduce(*reduction, target(step.target), source(step.source), source(step.other),
                          step.count, foreign);
    }
  }
};

inline bool never_waits(const Peer&) { return false; }

// The fast path: does the steps of a short plan one after another, from `step` on, for as long as
// each can be done at once. Such a call is over in the time that posting its transfers would take.
// Gives the first step that is not done.
//
// `once_sent` runs as soon as no peer is waiting for this rank, and says whether receives may spin.
// `wait_for` may wait a little for a neighbour, and says whether something new has come from it.
template <typename OnceSent, typename WaitFor>
[[gnu::always_inline]] inline const Step* run_at_once(Messenger& messenger, Context& context,
                                                      const PlannedPass& pass, const Step* step,
                                                      const Operands& operands, uint32_t number,
                                                      OnceSent once_sent, WaitFor wait_for) {
  const Step* const end = std::to_address(pass.plan.steps().end());
  const ShortStep* bound = pass.short_steps.data() + (step - pass.plan.steps().data());
  // Stops at the round's first other step, or at a send that has to wait.
  const auto send_all = [&]() __attribute__((always_inline)) {
    const ShmLink::Burst burst(messenger.links.shm());
    while (is_send(step->verb) && messenger.eager().send_whole(*bound->peer, bound->envelope,
                                                               number, operands.at(step->source))) {
      ++step, ++bound;
    }
  };
  if (step != end && is_send(step->verb)) [[likely]]
    send_all();
  const bool may_spin = once_sent();

  const auto is_awaited = [&](const Envelope& envelope) {
    return (envelope.tag == number && envelope.equals_but_for_tag(bound->envelope)) ||
           context.takes_as_short_block(bound->envelope, number, bound->envelope.size, envelope);
  };
  const auto take = [&](const Envelope&, Bytes payload, Stores stores)
      __attribute__((always_inline)) {
    if (step->verb == Verb::receive)
      return copy_with(stores, operands.at(step->target), payload.data(), payload.size());
    operands.compute(*step, payload.data(), 0);
  };
  for (; step != end; ++step, ++bound) {
    if (is_send(step->verb)) [[unlikely]]
      send_all();
    if (step->verb == Verb::end_round) continue;
    if (!is_transfer(step->verb)) {
      if (step->count > 0) operands.compute(*step, operands.at(step->other), bound->envelope.size);
      continue;
    }
    if (is_send(step->verb)) break;
    while (!messenger.receive_whole(context, *bound->peer, bound->envelope, number, may_spin,
                                    is_awaited, take))
      [[unlikely]] {
        if (!wait_for(*bound->peer)) return step;
      }
  }
  return step;
}

}  // namespace ferry
