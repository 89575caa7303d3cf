#include "engine/sleep.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <array>

#include "engine/wait_policy.hpp"

namespace ferry {
namespace {

void poll_for(std::span<pollfd> descriptors, Duration limit) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
  const timespec time{seconds.count(), std::chrono::nanoseconds(limit - seconds).count()};
  ppoll(descriptors.data(), descriptors.size(), &time, nullptr);
}

}  // namespace

Signal::Signal() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_.valid()) fail_with_errno("make an eventfd");
}

// Unlike write, this is no cancellation point.
void Signal::raise() const {
  const eventfd_t one = 1;
  syscall(SYS_write, descriptor(), &one, sizeof one);
}

void Signal::clear() const {
  eventfd_t count = 0;
  eventfd_read(descriptor(), &count);
}

void Signal::await(Duration limit) const {
  pollfd raised{descriptor(), POLLIN, 0};
  poll_for({&raised, 1}, limit);
  if (raised.revents != 0) clear();
}

// Returns whether the doorbell rang.
bool Sleepers::watch(const Messenger::Alarm& alarm, Duration limit) {
  std::array<pollfd, 3> descriptors{
      {{alarm.doorbell, POLLIN, 0}, {alarm.network, POLLIN, 0}, {signal_.descriptor(), POLLIN, 0}}};
  watched_ = true;
  {
    const Unlocked unlocked(lock_);
    poll_for(descriptors, alarm.covers_all ? limit : nap_within(limit));
  }
  watched_ = false;
  if (std::exchange(woken_, false)) signal_.clear();
  followers_.notify_all();
  return descriptors[0].revents != 0;
}

}  // namespace ferry
