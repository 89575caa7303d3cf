#include "engine/wait_policy.hpp"

#include <utility>

namespace ferry {
namespace {

constexpr Duration spin_time = 100us;
constexpr Duration yield_time = 2ms;

constexpr Duration slow_yield = 500us;
constexpr Duration shortest_work = 2us;  // less is only a look for news
constexpr int slow_yields_in_a_trial = 8;
constexpr Duration shortest_ban = 16ms;
constexpr Duration longest_ban = 1024ms;
constexpr Duration probation = 100ms;

}  // namespace

WaitPolicy::Rest WaitPolicy::rest(Instant now, Duration quiet_for) const {
  if (!crowded() && quiet_for <= spin_time) return Rest::spin;
  return quiet_for > yield_time || now < banned_until_ ? Rest::sleep : Rest::yield;
}

// Sleeps grow with the quiet, which keeps a missed ring of the doorbell cheap.
Duration WaitPolicy::sleep_length(Duration quiet_for) {
  return std::max(quiet_for / 2, shortest_sleep);
}

void WaitPolicy::yielded(Instant start, Instant end) {
  const Duration worked = start - std::exchange(last_rest_, end);
  if (worked >= shortest_work) trial_.worked += worked;
  if (end - start < slow_yield) return;
  if (trial_.slow_yields++ == 0) trial_ = {.start = start, .slow_yields = 1};
  trial_.away += end - start;
  if (trial_.slow_yields == slow_yields_in_a_trial) judge(end);
}

// Ranks that copy or compute make yields slow too, but each about as long as this one works itself.
void WaitPolicy::judge(Instant now) {
  const Trial trial = std::exchange(trial_, {});
  const bool met_other_program =
      trial.away > (now - trial.start) / 4 && trial.away > 4 * trial.worked * load_ / full_load;
  if (!met_other_program) return;
  // Short at first, since the machine may have been busy only for a moment.
  ban_ = now < banned_until_ + probation ? std::min(4 * ban_, longest_ban) : shortest_ban;
  // A node's ranks share the clock, so they all try again at once, and hold each other up once.
  banned_until_ = Instant((now.time_since_epoch() + ban_ * 3 / 2) / ban_ * ban_);
}

}  // namespace ferry
