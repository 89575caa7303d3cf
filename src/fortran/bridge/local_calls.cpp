// The calls of types.f90, placement.f90 and debug.f90.
#include <ferry/custom.h>
#include <ferry/debug.h>
#include <ferry/placement.h>

#include "descriptors.hpp"
#include "entry.hpp"
#include "per_thread.hpp"

namespace ferry::fortran {

FERRY_FORTRAN WrappedDtype ferry_f_dtype_of(Descriptor array) { return {dtype_of(array)}; }

FERRY_FORTRAN int ferry_f_dtype_size(const ferry_dtype& dtype) {
  return static_cast<int>(ferry_dtype_size(dtype));
}

FERRY_FORTRAN void ferry_f_op_scaled_sum(double scale, ferry_op* op, int* ierr) {
  conclude(ferry_op_scaled_sum(scale, op), ierr);
}

FERRY_FORTRAN void ferry_f_op_create(ferry_combine combine, Descriptor element_bytes, void* context,
                                     ferry_op* op, int* ierr) {
  guarded("ferry_op_create", ierr, [&] {
    check(ferry_op_create(combine, count_of(element_bytes, "element_bytes"), context, op));
  });
}

FERRY_FORTRAN void ferry_f_op_destroy(ferry_op& op, int* ierr) {
  conclude(destroy(ferry_op_destroy, op), ierr);
}

FERRY_FORTRAN void ferry_f_get_placement(ferry_placement* placement, int* ierr) {
  conclude(ferry_get_placement(placement), ierr);
}

FERRY_FORTRAN void ferry_f_use_gpu(int* ordinal, int* ierr) {
  conclude(ferry_use_gpu(ordinal), ierr);
}

FERRY_FORTRAN void ferry_f_bind_cpus(int* ierr) { conclude(ferry_bind_cpus(), ierr); }

FERRY_FORTRAN void ferry_f_set_debug_level(int level, int* ierr) {
  guarded("ferry_set_debug_level", ierr, [&] {
    if (level < FERRY_DEBUG_OFF || level > FERRY_DEBUG_DETAIL) {
      refuse("level is ", level, ", but must be FERRY_DEBUG_OFF, _INFO or _DETAIL");
    }
    check(ferry_set_debug_level(static_cast<ferry_debug_level>(level)));
  });
}

FERRY_FORTRAN void ferry_f_set_debug_level_from_env(int* ierr) {
  conclude(ferry_set_debug_level_from_env(), ierr);
}

// Valid until this thread's next call.
FERRY_FORTRAN const char* ferry_f_recent_calls(const ferry_comm* comm, int* ierr) {
  thread_local PerThread<std::string> kept;
  const char* whole = "";
  guarded("ferry_recent_calls", ierr, [&] {
    std::string& text = *kept;
    // Another thread's calls may lengthen the text between two attempts.
    size_t length = 0;
    do {
      text.resize(2 * length + 1);
      check(ferry_recent_calls(value_or<ferry_comm>(comm, nullptr), text.data(), text.size(),
                               &length));
    } while (length >= text.size());
    whole = text.c_str();
  });
  return whole;
}

FERRY_FORTRAN void ferry_f_get_counters(const ferry_comm* comm, Descriptor operation,
                                        ferry_counters* counters, int* ierr) {
  guarded("ferry_get_counters", ierr, [&] {
    check(ferry_get_counters(value_or<ferry_comm>(comm, nullptr), string_of(operation).c_str(),
                             counters));
  });
}

}  // namespace ferry::fortran
