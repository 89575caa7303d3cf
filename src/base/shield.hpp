#pragma once

#include <pthread.h>

#include "base/float_environment.hpp"

namespace ferry {

// A guard around system calls and other libraries on the program's thread. It disables thread
// cancellation, which would abandon a call half done, and holds floating-point exceptions.
//
// It is too slow for the fast path of short messages through shared memory, which does not need it.
// Code that leaves the fast path must create one.
class Shield {
 public:
  Shield() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  ~Shield() { pthread_setcancelstate(cancel_state_, nullptr); }
  Shield(const Shield&) = delete;
  Shield& operator=(const Shield&) = delete;

 private:
  HeldFloatFlags float_flags_;
  int cancel_state_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace ferry
