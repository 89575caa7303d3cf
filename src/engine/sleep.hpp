// Sleeping until a transport has news. One thread watches the descriptors; others wait for it.
#pragma once

#include <condition_variable>

#include "base/descriptor.hpp"
#include "engine/lock.hpp"
#include "message/exchange.hpp"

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
  Sleepers(Lock& lock, Exchange& exchange) : lock_(lock), exchange_(exchange) {}

  // `last_look` runs once the alarms are set; if it finds something, there is no sleep.
  template <typename Look>
  void sleep(Duration limit, Look last_look) {
    if (watched_) {
      followers_.wait_for(lock_, limit);
      return;
    }
    const Exchange::Alarm alarm = exchange_.arm();
    exchange_.disarm(!last_look() && watch(alarm, limit));
  }

  // After a change that a sleeping thread may be waiting for.
  void wake() {
    if (watched_ && !std::exchange(woken_, true)) signal_.raise();
  }

 private:
  bool watch(const Exchange::Alarm& alarm, Duration limit);

  Lock& lock_;
  Exchange& exchange_;
  Signal signal_;
  std::condition_variable_any followers_;
  bool watched_ = false;
  bool woken_ = false;
};

}  // namespace ferry
