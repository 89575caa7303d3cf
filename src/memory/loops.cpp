#include "memory/loops.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

#include "memory/elements.hpp"

// A target either does not overlap a source or is the same buffer. Vector code is correct for both.
#ifdef __clang__
#define FERRY_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define FERRY_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace ferry {
namespace {

using namespace element;

template <typename T>
FERRY_ELEMENTWISE T load(const std::byte* data, size_t index) {
  T value;
  memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
FERRY_ELEMENTWISE void store(std::byte* data, size_t index, T value) {
  memcpy(data + index * sizeof(T), &value, sizeof(T));
}

template <typename Partial, typename Operator>
struct Combine {
  FERRY_ELEMENTWISE static void loop(std::byte* target, const std::byte* left,
                                     const std::byte* right, size_t count) {
    FERRY_INDEPENDENT
    for (size_t i = 0; i < count; ++i) {
      store(target, i,
            canonical(Operator::combine(load<Partial>(left, i), load<Partial>(right, i))));
    }
  }
};

// The reduction is copied, so that the compiler need not assume that a store changes it.
template <typename Stored, bool Scaled>
struct Lift {
  FERRY_ELEMENTWISE static void loop(std::byte* target, const std::byte* source, size_t count,
                                     Reduction reduction) {
    FERRY_INDEPENDENT
    for (size_t i = 0; i < count; ++i) {
      store(target, i, canonical(lift<Stored, Scaled>(load<Stored>(source, i), reduction)));
    }
  }
};

template <typename Stored, bool Divided>
struct Finish {
  FERRY_ELEMENTWISE static void loop(std::byte* target, const std::byte* source, size_t count,
                                     Reduction reduction) {
    FERRY_INDEPENDENT
    for (size_t i = 0; i < count; ++i) {
      store(target, i, finish<Stored, Divided>(load<Widened<Stored>>(source, i), reduction));
    }
  }
};

// Each instruction set inlines a loop into a function of its own, so no wide instruction can
// reach code that the sets share.
struct Baseline {
  template <typename Loop, typename... Arguments>
  static void run(Arguments... arguments) {
    Loop::loop(arguments...);
  }
  template <bool Scaled>
  static constexpr Loops::Unary* lift_float16 = run<Lift<Float16, Scaled>>;
  template <bool Divided>
  static constexpr Loops::Unary* finish_float16 = run<Finish<Float16, Divided>>;
};

#ifdef __x86_64__

// Compilers do not find the F16C instructions for themselves.
constexpr size_t f16c_lanes = 8;

[[gnu::target("avx2")]] inline __m256 canonical_lanes(__m256 values) {
  const __m256 nans = _mm256_cmp_ps(values, values, _CMP_UNORD_Q);
  return _mm256_blendv_ps(values, _mm256_set1_ps(quiet_nan<float>), nans);
}

template <bool Scaled>
[[gnu::target("avx2,f16c")]] void lift_with_f16c(std::byte* target, const std::byte* source,
                                                 size_t count, const Reduction& reduction) {
  const __m256 scale = _mm256_set1_ps(static_cast<float>(reduction.scale));
  for (; count >= f16c_lanes; count -= f16c_lanes) {
    __m256 values = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i_u*>(source)));
    if constexpr (Scaled) values = _mm256_mul_ps(values, scale);
    _mm256_storeu_ps(reinterpret_cast<float*>(target), canonical_lanes(values));
    source += sizeof(__m128i);
    target += sizeof(__m256);
  }
  Lift<Float16, Scaled>::loop(target, source, count, reduction);
}

template <bool Divided>
[[gnu::target("avx2,f16c")]] void finish_with_f16c(std::byte* target, const std::byte* source,
                                                   size_t count, const Reduction& reduction) {
  const __m256 divisor = _mm256_set1_ps(static_cast<float>(reduction.divisor));
  for (; count >= f16c_lanes; count -= f16c_lanes) {
    __m256 values = _mm256_loadu_ps(reinterpret_cast<const float*>(source));
    if constexpr (Divided) values = _mm256_div_ps(values, divisor);
    _mm_storeu_si128(reinterpret_cast<__m128i_u*>(target),
                     _mm256_cvtps_ph(canonical_lanes(values), _MM_FROUND_TO_NEAREST_INT));
    source += sizeof(__m256);
    target += sizeof(__m128i);
  }
  Finish<Float16, Divided>::loop(target, source, count, reduction);
}

struct Avx2 {
  template <typename Loop, typename... Arguments>
  [[gnu::target("avx2")]] static void run(Arguments... arguments) {
    Loop::loop(arguments...);
  }
  template <bool Scaled>
  static constexpr Loops::Unary* lift_float16 = lift_with_f16c<Scaled>;
  template <bool Divided>
  static constexpr Loops::Unary* finish_float16 = finish_with_f16c<Divided>;
};

bool has_avx2_and_f16c() {
  __builtin_cpu_init();
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
         (ecx & bit_F16C);
}

#endif

template <typename Set, typename Rule>
constexpr Loops loops_for(size_t lanes) {
  using Stored = typename Rule::Stored;
  using Partial = typename Rule::Partial;
  constexpr bool widened = !std::is_same_v<Stored, Partial>;
  Loops loops{.lanes = static_cast<uint8_t>(lanes),
              .stored_bytes = sizeof(Stored),
              .partial_bytes = sizeof(Partial),
              .floating = !std::is_integral_v<Partial> && !std::is_same_v<Partial, Bool>};
  loops.combine = Set::template run<Combine<Partial, typename Rule::Operator>>;
  loops.copy = Set::template run<Lift<Partial, false>>;
  if constexpr (std::is_same_v<Stored, Float16>) {
    loops.lift = Set::template lift_float16<Rule::scaled>;
    loops.finish = Set::template finish_float16<Rule::divided>;
  } else {
    if constexpr (widened || Rule::scaled) {
      loops.lift = Set::template run<Lift<Stored, Rule::scaled>>;
    }
    if constexpr (widened || Rule::divided) {
      loops.finish = Set::template run<Finish<Stored, Rule::divided>>;
    }
  }
  return loops;
}

template <typename Set>
constexpr LoopTable make_table() {
  LoopTable table{};
  for (ferry_dtype dtype = FERRY_BYTE; is_dtype(dtype); ++dtype) {
    for (ferry_op op = FERRY_SUM; op <= scaled_sum; ++op) {
      if (!applies(op, dtype)) continue;
      table[static_cast<size_t>(dtype)][static_cast<size_t>(op - FERRY_SUM)] = with_rule(
          dtype, op, [=](auto rule) { return loops_for<Set, decltype(rule)>(lanes(dtype, op)); });
    }
  }
  return table;
}

template <typename Set>
constexpr LoopTable table_for = make_table<Set>();

}  // namespace

std::span<const InstructionSet> instruction_sets() {
#ifdef __x86_64__
  static constexpr InstructionSet sets[] = {{"sse2", &table_for<Baseline>},
                                            {"avx2", &table_for<Avx2>}};
  return {sets, has_avx2_and_f16c() ? 2U : 1U};
#else
  static constexpr InstructionSet sets[] = {{"baseline", &table_for<Baseline>}};
  return sets;
#endif
}

}  // namespace ferry
