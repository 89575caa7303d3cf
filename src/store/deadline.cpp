#include "store/deadline.hpp"

#include <condition_variable>
#include <mutex>

namespace ferry {

void Deadline::sleep(Duration duration) const {
  std::mutex mutex;
  std::unique_lock hold(mutex);
  std::condition_variable_any never;
  Deadline(std::min(duration, left()), stop_).await(never, hold, [] { return false; });
}

bool Backoff::pause(const Deadline& deadline) {
  count_slow_try();
  if (deadline.left() <= uncounted_) return false;
  deadline.sleep(std::exchange(next_, std::min(2 * next_, longest_)));
  return true;
}

// AwakeClock mistakes a slow name server or callback for a suspension, and leaves that time out.
// Two slow tries in a row are unlikely to be suspensions, so their time is counted here.
void Backoff::count_slow_try() {
  const Instant before = std::exchange(tried_at_, Clock::now());
  const Instant before_awake = std::exchange(tried_at_awake_, AwakeClock::now());
  const Duration counted = tried_at_awake_ - before_awake;
  const Duration left_out = tried_at_ - before - counted;
  const bool slow = left_out > std::max(counted, Deadline::longest_slice);
  if (std::exchange(was_slow_, slow) && slow) uncounted_ += left_out;
}

}  // namespace ferry
