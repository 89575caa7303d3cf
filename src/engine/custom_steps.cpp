// The steps of a reduction with an operator of the caller's own. That has no identity, and its
// elements have the same form at every stage.
#include "engine/steps.hpp"

namespace ferry {
namespace {

size_t bytes_in_step(const Operands& operands, const Step& step) {
  return step.count * element_bytes(operands.reduction->dtype);
}

// Gives whichever of the two now holds the result.
std::byte* combine_in_rank_order(const Operands& operands, const Step& step, std::byte* own,
                                 std::byte* message) {
  const CustomOperator& custom = operands.call->custom;
  if (step.peer < operands.call->call.rank) std::swap(own, message);
  const Shield shield;
  custom.combine(own, message, bytes_in_step(operands, step) / custom.element_bytes,
                 custom.context);
  return message;
}

}  // namespace

void compute_custom(Operands operands, const Step& step, const std::byte* message) {
  const size_t bytes = bytes_in_step(operands, step);
  if (step.verb == Verb::fill_identity || bytes == 0) return;
  const auto put = [&](std::byte* to, const std::byte* from) {
    if (to != from) std::memcpy(to, from, bytes);
    return to;
  };
  std::byte* const target = operands.at(step.target);
  std::byte* result = operands.at(step.source);
  if (step.verb == Verb::receive_reduce) {
    // The higher operand is overwritten, and a message in shared memory may be out of alignment.
    if (step.peer < operands.call->call.rank) result = put(target, result);
    result = combine_in_rank_order(operands, step, result, put(operands.at(step.other), message));
  }
  put(target, result);
}

void compute_custom_on(Gpu& gpu, ScratchPool& pool, const Operands& operands, const Step& step) {
  const size_t bytes = bytes_in_step(operands, step);
  std::byte* const target = operands.at(step.target);
  if (step.verb == Verb::fill_identity) return;
  if (step.verb != Verb::receive_reduce) {
    if (target != operands.at(step.source)) gpu.copy(target, operands.at(step.source), bytes);
    return;
  }
  const BorrowedScratch own(pool, Location::host, bytes);
  const BorrowedScratch message(pool, Location::host, bytes);
  gpu.copy(own.data(), operands.at(step.source), bytes);
  gpu.copy(message.data(), operands.at(step.other), bytes);
  gpu.drain();
  gpu.copy(target, combine_in_rank_order(operands, step, own.data(), message.data()), bytes);
  gpu.drain();
}

}  // namespace ferry
