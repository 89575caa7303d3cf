// Preemption.
#include <ferry/preempt.h>

#include <csignal>

#include "api/start/lifecycle.hpp"
#include "api/store/store_handle.hpp"
#include "training/preempt_gate.hpp"
#include "training/preempt_notice.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

// Stopping any earlier would waste the time that is left.
constexpr Duration preemption_lead_time = 15min;
constexpr Duration lost_rank_check_interval = 100ms;

// Also gives up on the agreement if it lacks a rank that is known to be lost.
std::shared_ptr<Preemption> find_preemption(bool looks_for_lost_ranks) {
  if (library.forked) refuse_in_child();
  const std::lock_guard hold(library.lock);
  if (library.runtime == nullptr || !running_job().preemption) {
    fail(FERRY_ERR_INVALID, "preemption is not enabled: call ferry_preempt_enable first");
  }
  if (looks_for_lost_ranks) {
    library.runtime->engine().poll_once();
    const Failure& failure = library.communicators->inner_world().context().failure;
    if (failure) running_job().preemption->abandon(failure);
  }
  return running_job().preemption;
}

[[gnu::noinline]] ferry_status judge_step(int64_t step, int* reached) {
  return without_lock("ferry_reached_sync_point", [&] {
    required(reached, "reached") = 0;
    std::optional<bool> verdict;
    for (bool has_waited = false; !verdict; has_waited = true) {
      verdict = find_preemption(has_waited)->judge(step, lost_rank_check_interval);
    }
    *reached = *verdict ? 1 : 0;
  });
}

}  // namespace

ferry_status ferry_preempt_enable(int signal_number) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    const int number = signal_number == FERRY_DEFAULT_SIGNAL ? SIGTERM : signal_number;
    if (number != FERRY_NO_SIGNAL) notice::check_signal(number);
    Job& job = running_job();
    if (!job.preemption) {
      job.preemption = std::make_shared<Preemption>(
          job.default_store.invitation().accept(),
          Identity{runtime.roster().rank(), runtime.roster().size()}, runtime.settings().timeout);
    }
    if (number != FERRY_NO_SIGNAL) notice::take_from_signal(number);
  });
}

ferry_status ferry_preempt_notify(double seconds_left) {
  const HeldFloatFlags flags;
  if (!(seconds_left >= 0)) return FERRY_ERR_INVALID;
  return notice::give(from_seconds(seconds_left) - preemption_lead_time) ? FERRY_OK
                                                                         : FERRY_ERR_INVALID;
}

ferry_status ferry_reached_sync_point(int64_t step, int* reached) {
  if (reached == nullptr || !step_gate.lets_through(step)) [[unlikely]]
    return judge_step(step, reached);
  *reached = 0;
  return FERRY_OK;
}
