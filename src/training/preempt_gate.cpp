#include "training/preempt_gate.hpp"

#include "base/error.hpp"
#include "base/membarrier.hpp"

namespace ferry {

constinit StepGate step_gate;

void StepGate::open() {
  step_ = no_step;
  open_ = register_for_membarrier();
}

int64_t StepGate::close() {
  if (open_.exchange(false) && !fence_all_threads()) {
    fail_with_errno("order the step counter with membarrier");
  }
  return step_;
}

}  // namespace ferry
