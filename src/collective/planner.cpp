#include "collective/planner.hpp"

#include "collective/choice.hpp"
#include "collective/families.hpp"

namespace ferry {
namespace {

// Two values have only one sum, and a scan's order always depends on rank alone.
bool order_shows_in_bits(const Call& call) {
  const bool rounds = call.dtype >= FERRY_FLOAT16 && call.dtype <= FERRY_COMPLEX128;
  return rounds && call.size > 2 && find_builder(Algorithm::ordered, call.operation) != nullptr;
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
  return choose_algorithm(call, wanted);
}

size_t segment_bytes_for(const Call& call, const Tuning& tuning) {
  if (tuning.segment_bytes || !tuning.rules)
    return tuning.segment_bytes.value_or(default_segment_bytes);
  return tuning.rules->segment_bytes(shape_of(call, tuning)).value_or(default_segment_bytes);
}

bool build_plan(const Call& call, const Tuning& tuning, size_t pass, Plan& plan) {
  // Keeps a segment times a rank count far from overflow.
  constexpr size_t largest_segment = 1024 * MiB;

  plan.reset(call.dtype);
  const Builder builder =
      call.size == 1 ? build_alone : find_builder(algorithm_for(call, tuning), call.operation);
  return builder({call, std::min(segment_bytes_for(call, tuning), largest_segment), pass, plan});
}

}  // namespace ferry
