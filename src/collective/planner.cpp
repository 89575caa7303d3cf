#include "collective/planner.hpp"

#include "collective/choice.hpp"
#include "collective/families.hpp"

namespace ferry {
namespace {

// Keeps a segment times a rank count far from overflow.
constexpr size_t largest_segment = 1024 * MiB;

// The order does not matter with two ranks, and a scan's order depends only on rank anyway.
bool order_shows_in_bits(const Call& call) {
  const bool rounds = is_real(call.dtype) || is_complex(call.dtype);
  return rounds && call.size > 2 && find_builder(Algorithm::ordered, call.operation) != nullptr;
}

// Halving adds up each piece in another order, unless the ranks are a power of two.
bool order_depends_on_segment(const Call& call, Algorithm algorithm) {
  return algorithm == Algorithm::halving && !std::has_single_bit(static_cast<size_t>(call.size));
}

// Returns null unless the pipeline gives the same bits as `algorithm`.
Builder pipelined_builder(const Call& call, Algorithm algorithm) {
  if (!reduces(call.operation) || call.size > pipelined::most_ranks) return nullptr;
  if (algorithm == Algorithm::pairwise) return pipelined::build_reduce_scatter;
  const bool pairwise_sums =
      algorithm == Algorithm::publish || (algorithm == Algorithm::halving && call.size == 2);
  return pairwise_sums && call.operation == Operation::all_reduce ? pipelined::build_all_reduce
                                                                  : nullptr;
}

JobShape shape_of(const Call& call, const Tuning& tuning) {
  return {static_cast<size_t>(call.size), static_cast<size_t>(count_nodes(call)), tuning.transport};
}

}  // namespace

Algorithm algorithm_for(const Call& call, const Tuning& tuning) {
  if (tuning.reproducible && order_shows_in_bits(call)) return Algorithm::ordered;
  Algorithm wanted = tuning.forced[static_cast<size_t>(call.operation)];
  if (wanted == Algorithm::automatic && tuning.rules) {
    wanted = tuning.rules->algorithm(shape_of(call, tuning), call);
  }
  return choose_algorithm(call, wanted, segment_bytes_for(call, tuning));
}

size_t segment_bytes_for(const Call& call, const Tuning& tuning) {
  if (tuning.segment_bytes || !tuning.rules)
    return tuning.segment_bytes.value_or(default_segment_bytes);
  return tuning.rules->segment_bytes(shape_of(call, tuning)).value_or(default_segment_bytes);
}

bool needs_vote(const Call& call, const Tuning& tuning) {
  const Operation operation = call.operation;
  const bool reducing = reduces(operation);
  if (call.size == 1 || call.custom_unit != 0 ||
      !(reducing || operation == Operation::all_to_all || operation == Operation::broadcast)) {
    return false;
  }
  const size_t segment = std::min(segment_bytes_for(call, tuning), largest_segment);
  const size_t bytes = Blocks(call.in_blocks, call.count).largest() * element_bytes(call.dtype);
  if (bytes <= segment || device_segment_bytes(segment) == segment) return false;

  const Algorithm algorithm = algorithm_for(call, tuning);
  if (operation == Operation::broadcast) return algorithm == Algorithm::hierarchical;
  // On more ranks, a longer segment could switch it to reducing whole inputs, in another order.
  if (algorithm == Algorithm::publish) return call.size <= pipelined::most_ranks;
  return !order_shows_in_bits(call) || !order_depends_on_segment(call, algorithm);
}

bool needs_counts(const Call& call, const Tuning& tuning) {
  return call.operation == Operation::all_to_allv && call.size > 1 &&
         algorithm_for(call, tuning) == Algorithm::hierarchical;
}

bool build_plan(const Call& call, const Tuning& tuning, size_t pass, Plan& plan) {
  plan.reset(call.dtype);
  size_t segment = std::min(segment_bytes_for(call, tuning), largest_segment);
  if (call.custom_unit != 0) [[unlikely]] {
    // The caller's operator has no wider form for partial results.
    if (is_narrow(call.dtype))
      plan.reset(element_bytes(call.dtype) == 1 ? FERRY_INT8 : FERRY_INT16);
    return custom::build({call, segment, pass, plan});
  }
  if (call.size == 1) return build_alone({call, segment, pass, plan});
  const Algorithm algorithm = algorithm_for(call, tuning);
  Builder builder = nullptr;
  if (call.all_on_device) {
    segment = device_segment_bytes(segment);
    builder = pipelined_builder(call, algorithm);
  }
  if (builder == nullptr) builder = find_builder(algorithm, call.operation);
  return builder({call, segment, pass, plan});
}

}  // namespace ferry
