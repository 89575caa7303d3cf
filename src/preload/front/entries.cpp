// The front's MPI functions. They pass their arguments on unread, and so work with any MPI.
//
// A call by an MPI_ or a Fortran name may pass through a profiler or MPI's Fortran binding, and
// come back here by its PMPI_ name. The thread claims the call on the way in, to know it again
// then. A call by a PMPI_ name that nobody has claimed is for MPI itself.
#include <mpi.h>

#include <utility>

#include "preload/front/loader.hpp"

namespace ferry::preload {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local MpiFunction claimed = MpiFunction::none;

class Claim {
 public:
  explicit Claim(MpiFunction function) : outer_(std::exchange(claimed, function)) {
    if (outer_ == function) outer_ = MpiFunction::none;
  }
  ~Claim() { claimed = outer_; }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

 private:
  MpiFunction outer_;
};

template <typename... Words>
[[gnu::always_inline]] inline int call(void* function, Words... words) {
  return reinterpret_cast<int (*)(Words...)>(function)(words...);
}

constexpr unsigned is_served = 4;
constexpr unsigned starts = 8;
constexpr unsigned ends = 16;

template <typename... Words>
[[gnu::noinline]] int call_timed(MpiFunction function, Counts counts, unsigned traits, void* native,
                                 Words... words) {
  const int64_t start = core.read_clock();
  const int code = call(native, words...);
  const std::array<Word, sizeof...(words) + 2> all{words...};
  const auto count =
      counts == Counts::large ? static_cast<int64_t>(all[1]) : static_cast<int>(all[1]);
  core.record(function, start, code == MPI_SUCCESS && (traits & sends) != 0 ? count : 0, all[2]);
  return code;
}

template <MpiFunction Function, Counts Form, unsigned Traits>
struct Entry {
  template <typename... Words>
  [[gnu::always_inline]] static int by_mpi_name(Words... words) {
    const Next& next = next_functions(Function, Form);
    if (next.native == nullptr || next.profiler != nullptr) [[unlikely]]
      return by_way_of_profiler(words...);
    return enter(next, words...);
  }

  template <typename... Words>
  [[gnu::always_inline]] static int by_pmpi_name(Words... words) {
    const Next& next = next_of(Function, Form);
    if (Traits == is_served && claimed != Function) return call(next.native, words...);
    return enter(next, words...);
  }

 private:
  // Or for the first time. Out of line, so that the usual way saves no registers.
  template <typename... Words>
  [[gnu::noinline]] static int by_way_of_profiler(Words... words) {
    const Next& next = next_of(Function, Form);
    if (next.profiler == nullptr) return enter(next, words...);
    const Claim claim(Function);
    return call(next.profiler, words...);
  }

  template <typename... Words>
  [[gnu::always_inline]] static int enter(const Next& next, Words... words) {
    if constexpr (Traits == is_served) {
      if (claimed == Function) claimed = MpiFunction::none;
      void* const served = core.served(Function, Form);
      return call(served != nullptr ? served : next.native.load(std::memory_order_relaxed),
                  words...);
    } else if constexpr (Traits == starts) {
      const int code = call(next.native, words...);
      if (code == MPI_SUCCESS) start_core();
      return code;
    } else if constexpr (Traits == ends) {
      if (core.before_finalize != nullptr) core.before_finalize();
      return call(next.native);
    } else {
      if ((Traits & posts) != 0 && core.note_posting != nullptr) core.note_posting();
      if (core.record != nullptr) return call_timed(Function, Form, Traits, next.native, words...);
      return call(next.native, words...);
    }
  }
};

template <typename... Words>
void by_fortran_name(std::atomic<void*>& binding, const char* name, MpiFunction function,
                     Words... words) {
  if (binding == nullptr) binding = require_next(name);
  const Claim claim(function);
  reinterpret_cast<void (*)(Words...)>(binding.load())(words...);
}

}  // namespace

// WORDS_3(Word) declares three parameters, and WORDS_3() passes them on.
// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WORDS_0(T)
#define WORDS_1(T) T a
#define WORDS_2(T) WORDS_1(T), T b
#define WORDS_3(T) WORDS_2(T), T c
#define WORDS_4(T) WORDS_3(T), T d
#define WORDS_5(T) WORDS_4(T), T e
#define WORDS_6(T) WORDS_5(T), T f
#define WORDS_7(T) WORDS_6(T), T g
#define WORDS_8(T) WORDS_7(T), T h
#define WORDS_9(T) WORDS_8(T), T i
#define WORDS_10(T) WORDS_9(T), T j
#define WORDS_12(T) WORDS_10(T), T k, T l

// Under a label, since <mpi.h> has declared the name with other parameters.
#define EXPORT(result, symbol, ...) \
  [[gnu::visibility("default")]] result entry_##symbol(__VA_ARGS__) asm(#symbol); \
  result entry_##symbol(__VA_ARGS__)

#define C_NAMES(symbol, function, counts, traits, n) \
  EXPORT(int, MPI_##symbol, WORDS_##n(Word)) { \
    return Entry<MpiFunction::function, Counts::counts, (traits)>::by_mpi_name(WORDS_##n()); \
  } \
  EXPORT(int, PMPI_##symbol, WORDS_##n(Word)) { \
    return Entry<MpiFunction::function, Counts::counts, (traits)>::by_pmpi_name(WORDS_##n()); \
  }

#define FORTRAN_NAME(symbol, function, n) \
  EXPORT(void, symbol, WORDS_##n(Word), Word ierror) { \
    static std::atomic<void*> binding; \
    by_fortran_name(binding, #symbol, MpiFunction::function, WORDS_##n(), ierror); \
  }

#define WATCHED(function, traits, n) C_NAMES(function, function, usual, traits, n)
#define SERVED(function, name, n) \
  C_NAMES(function, function, usual, is_served, n) \
  FORTRAN_NAME(mpi_##name##_, function, n) \
  FORTRAN_NAME(mpi_##name##_f08_, function, n)
#define SERVED_WITH_DESCRIPTORS(function, name, n) FORTRAN_NAME(mpi_##name##_f08ts_, function, n)
#define WATCHED_LARGE(function, traits, n) C_NAMES(function##_c, function, large, traits, n)
#define SERVED_LARGE(function, name, n) \
  C_NAMES(function##_c, function, large, is_served, n) \
  FORTRAN_NAME(mpi_##name##_f08ts_large_, function, n)

// Defining these keeps the library in a Fortran program that is linked with --as-needed.
#define FORTRAN_START(symbol, n) \
  EXPORT(void, symbol, WORDS_##n(Word)) { \
    static std::atomic<void*> binding; \
    by_fortran_name(binding, #symbol, MpiFunction::none, WORDS_##n()); \
  }
// NOLINTEND(bugprone-macro-parentheses)

WATCHED(Init, starts, 2) FORTRAN_START(mpi_init_, 1) FORTRAN_START(mpi_init_f08_, 1)
WATCHED(Init_thread, starts, 4) FORTRAN_START(mpi_init_thread_, 3) FORTRAN_START(mpi_init_thread_f08_, 3)
WATCHED(Finalize, ends, 0)
FERRY_SERVED(SERVED) FERRY_SERVED_COUNTED(SERVED) FERRY_SERVED_COUNTED(SERVED_WITH_DESCRIPTORS)
FERRY_WATCHED(WATCHED) FERRY_WATCHED_COUNTED(WATCHED)
// Some ranks may make a call with large counts and others without, so both forms must be served.
#if MPI_VERSION >= 4
FERRY_SERVED_COUNTED(SERVED_LARGE) FERRY_WATCHED_COUNTED(WATCHED_LARGE)
#endif
// clang-format on

}  // namespace ferry::preload
