// Hides from the program the floating-point exceptions that UCX and Ferry's time arithmetic raise.
#pragma once

#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ferry {

// Turns floating-point traps off for a scope, then restores the flags and traps.
class HeldFloatEnvironment {
 public:
  HeldFloatEnvironment() { (void)std::feholdexcept(&saved_); }
  ~HeldFloatEnvironment() { (void)std::fesetenv(&saved_); }
  HeldFloatEnvironment(const HeldFloatEnvironment&) = delete;
  HeldFloatEnvironment& operator=(const HeldFloatEnvironment&) = delete;

 private:
  std::fenv_t saved_{};
};

#if defined(__x86_64__)
// The same for float and double alone, in a few cycles instead of hundreds.
class HeldFloatFlags {
 public:
  HeldFloatFlags() {
    if ((saved_ & _MM_MASK_MASK) != _MM_MASK_MASK) _mm_setcsr(saved_ | _MM_MASK_MASK);
  }
  ~HeldFloatFlags() {
    if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
  }
  HeldFloatFlags(const HeldFloatFlags&) = delete;
  HeldFloatFlags& operator=(const HeldFloatFlags&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
};
#else
using HeldFloatFlags = HeldFloatEnvironment;
#endif

}  // namespace ferry
