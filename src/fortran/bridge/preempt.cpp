// The calls of preempt.f90.
#include <ferry/preempt.h>

#include <cmath>

#include "entry.hpp"

namespace ferry::fortran {

FERRY_FORTRAN void ferry_f_preempt_enable(const int* signal_number, int* ierr) {
  conclude(ferry_preempt_enable(value_or<int>(signal_number, FERRY_DEFAULT_SIGNAL)), ierr);
}

// The C call leaves no message, so as to be safe in a signal handler.
FERRY_FORTRAN void ferry_f_preempt_notify(double seconds_left, int* ierr) {
  guarded("ferry_preempt_notify", ierr, [&] {
    // Unlike >=, this raises no floating-point exception for a NaN.
    if (!std::isgreaterequal(seconds_left, 0.0)) {
      refuse("seconds_left is ", seconds_left, ", but must be 0 or more");
    }
    if (ferry_preempt_notify(seconds_left) != FERRY_OK) {
      refuse("preemption is not enabled: call ferry_preempt_enable first");
    }
  });
}

FERRY_FORTRAN bool ferry_f_reached_sync_point(int64_t step, int* ierr) {
  int reached = 0;
  conclude(ferry_reached_sync_point(step, &reached), ierr);
  return reached != 0;
}

}  // namespace ferry::fortran
