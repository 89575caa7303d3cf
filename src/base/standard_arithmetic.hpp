// IEEE arithmetic for a scope, whatever the program has set: round to nearest, subnormals kept and
// no traps. Afterwards the thread's modes and flags are as they were. Cheap enough for the shortest
// reduction, since a register is written only when it differs.
#pragma once

#include <cfenv>
#include <cstdint>

namespace ferry {

// The compiler keeps only loads, stores and calls inside the scope, so its arithmetic must take its
// operands from memory and leave its results there.
class StandardArithmetic {
 public:
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;

#if defined(__x86_64__)
  StandardArithmetic() : saved_(read_mxcsr()) {
    // The flags are not cleared, so raising one again does not force a write to the register.
    if ((saved_ & ~flags) != standard) [[unlikely]]
      write_mxcsr(standard | (saved_ & flags));
  }
  ~StandardArithmetic() {
    if (read_mxcsr() != saved_) [[unlikely]]
      write_mxcsr(saved_);
  }

 private:
  static constexpr uint32_t flags = 0x3f;
  static constexpr uint32_t standard = 0x1f80;

  static uint32_t read_mxcsr() {
    uint32_t value = 0;
    asm volatile("stmxcsr %0" : "=m"(value) : : "memory");
    return value;
  }
  static void write_mxcsr(uint32_t value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }

  uint32_t saved_;
#elif defined(__aarch64__)
  StandardArithmetic() : flags_(read_fpsr()) {
    asm volatile("mrs %0, fpcr" : "=r"(modes_) : : "memory");
    if (modes_ != 0) [[unlikely]]
      write_fpcr(0);
  }
  ~StandardArithmetic() {
    if (read_fpsr() != flags_) [[unlikely]]
      write_fpsr(flags_);
    if (modes_ != 0) [[unlikely]]
      write_fpcr(modes_);
  }

 private:
  static uint64_t read_fpsr() {
    uint64_t value = 0;
    asm volatile("mrs %0, fpsr" : "=r"(value) : : "memory");
    return value;
  }
  static void write_fpsr(uint64_t value) { asm volatile("msr fpsr, %0" : : "r"(value) : "memory"); }
  static void write_fpcr(uint64_t value) { asm volatile("msr fpcr, %0" : : "r"(value) : "memory"); }

  uint64_t flags_;
  uint64_t modes_ = 0;
#else
  StandardArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardArithmetic() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace ferry
