#pragma once

#include <pthread.h>

#include "base/float_environment.hpp"

namespace ferry {

// Surrounds system calls and other libraries on the program's thread. Inside it the thread cannot
// be cancelled, which would abandon a call half done, and floating-point exceptions are held.
//
// It is too slow for a short message through shared memory. That path needs none, and whatever
// leaves it raises one.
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
