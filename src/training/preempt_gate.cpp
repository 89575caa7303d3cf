#include "training/preempt_gate.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"

namespace ferry {
namespace {

bool run_membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

constinit StepGate step_gate;

void StepGate::open() {
  step_ = no_step;
  open_ = run_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

int64_t StepGate::close() {
  if (open_.exchange(false) && !run_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    fail_with_errno("order the step counter with membarrier");
  }
  return step_;
}

}  // namespace ferry
