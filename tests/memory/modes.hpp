// Floating-point modes that a program may have set.
#pragma once

#include <array>
#include <cfenv>
#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace ferry::test {

// What -ffast-math does at start.
inline void flush_subnormals() {
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined(__aarch64__)
  uint64_t modes = 0;
  asm volatile("mrs %0, fpcr" : "=r"(modes));
  asm volatile("msr fpcr, %0" : : "r"(modes | 1U << 24));
#endif
}

struct Mode {
  const char* name;
  void (*set)();
};

inline constexpr Mode modes[] = {
    {"no flag raised", [] {}},
    {"flags raised", [] { std::feraiseexcept(FE_DIVBYZERO | FE_INVALID); }},
    {"flush to zero", flush_subnormals},
    {"round up", [] { std::fesetround(FE_UPWARD); }},
    {"round down", [] { std::fesetround(FE_DOWNWARD); }},
    {"round to zero", [] { std::fesetround(FE_TOWARDZERO); }},
    {"traps", [] { feenableexcept(FE_ALL_EXCEPT); }},
};

inline std::array<int, 4> modes_and_flags() {
  std::array<int, 4> state{std::fegetround(), fegetexcept(), std::fetestexcept(FE_ALL_EXCEPT)};
#if defined(__x86_64__)
  state[3] = static_cast<int>(_mm_getcsr());
#elif defined(__aarch64__)
  uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  state[3] = static_cast<int>(control);
#endif
  return state;
}

// Runs body in that mode, and says whether it left modes and flags alone.
template <typename Body>
bool leaves_alone(const Mode& mode, Body body) {
  std::fesetenv(FE_DFL_ENV);
  mode.set();
  const auto before = modes_and_flags();
  body();
  const bool same = modes_and_flags() == before;
  std::fesetenv(FE_DFL_ENV);
  return same;
}

}  // namespace ferry::test
