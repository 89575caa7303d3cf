// Sleeping until a transport has news. One thread watches the descriptors; others wait for it.
#pragma once

#include <condition_variable>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/lock.hpp"
#include "message/messenger.hpp"

namespace ferry {

// An eventfd.
class Signal {
 public:
  Signal();
  int descriptor() const { return event_.get(); }
  void raise() const;
  void clear() const;
  void await(Duration limit) const;

 private:
  Descriptor event_;
};

// Every call needs the lock.
class Sleepers {
 public:
  Sleepers(Lock& lock, Messenger& messenger) : lock_(lock), messenger_(messenger) {}

  // `last_look` runs once the alarms are set; if it finds something, there is no sleep.
  template <typename Look>
  void sleep(Duration limit, Look last_look) {
    if (watched_) {
      followers_.wait_for(lock_, limit);
      return;
    }
    const Messenger::Alarm alarm = messenger_.arm();
    messenger_.links.shm().disarm(!last_look() && watch(alarm, limit));
  }

  // After a change that a sleeping thread may be waiting for.
  void wake() {
    ++changes_;
    if (watched_ && !std::exchange(woken_, true)) signal_.raise();
  }

  uint64_t changes() const { return changes_; }

 private:
  bool watch(const Messenger::Alarm& alarm, Duration limit);

  Lock& lock_;
  Messenger& messenger_;
  Signal signal_;
  std::condition_variable_any followers_;
  bool watched_ = false;
  bool woken_ = false;
  uint64_t changes_ = 0;
};

}  // namespace ferry
