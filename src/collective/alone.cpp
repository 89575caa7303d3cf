// On one rank, every operation is at most one local step.
#include "collective/families.hpp"

namespace ferry {

bool build_alone(const Pass& pass) {
  const Call& call = pass.call;
  Plan& plan = pass.plan;
  const Block from = pass.in_blocks()[0];
  const Block to = pass.out_blocks()[0];
  if (to.count == 0) return false;

  switch (call.operation) {
    case Operation::barrier:
    case Operation::broadcast: break;
    case Operation::exscan: plan.fill_identity(plan.out(), to.count); break;
    case Operation::reduce:
    case Operation::all_reduce:
    case Operation::reduce_scatter:
    case Operation::reduce_scatterv:
    case Operation::scan: plan.convert(plan.out(), plan.in(from.offset), to.count); break;
    default:
      if (!call.in_place) plan.copy(plan.out(to.offset), plan.in(from.offset), to.count);
  }
  plan.end_round();
  return false;
}

}  // namespace ferry
