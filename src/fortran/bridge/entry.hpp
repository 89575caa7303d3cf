// The way in from Fortran: a failure goes to ierr or, without one, stops the program.
// An optional argument that is absent arrives as a null pointer.
#pragma once

#include <ferry.h>

#include <span>
#include <sstream>
#include <string>

// Marks a function that one of the module's interfaces names.
#define FERRY_FORTRAN extern "C" FERRY_API

namespace ferry::fortran {

// An argument error that the bridge found before it called the C interface.
struct Refusal {
  std::string text;
};

// A failure of the C interface, saved because later calls overwrite ferry_last_error.
struct Failure {
  ferry_status status;
  std::string text;
};

template <typename... Pieces>
[[noreturn, gnu::cold]] void refuse(const Pieces&... pieces) {
  std::ostringstream text;
  (text << ... << pieces);
  throw Refusal{text.str()};
}

inline void check(ferry_status status) {
  if (status != FERRY_OK) [[unlikely]]
    throw Failure{status, ferry_last_error()};
}

// Writes the text of the exception being handled, and gives its status.
[[gnu::cold]] ferry_status describe_exception(std::span<char> text, const char* function = nullptr);

// These two set this thread's last error: to the exception being handled, or to the C interface's.
[[gnu::cold]] ferry_status note_exception(const char* function);
[[gnu::cold]] void note_last_error();

[[gnu::cold]] void report_failure(ferry_status status, int* ierr);

inline void report(ferry_status status, int* ierr) {
  if (status != FERRY_OK) [[unlikely]]
    return report_failure(status, ierr);
  if (ierr != nullptr) *ierr = FERRY_OK;
}

// For a call that is one call of the C interface.
inline void conclude(ferry_status status, int* ierr) {
  if (status != FERRY_OK) [[unlikely]]
    note_last_error();
  report(status, ierr);
}

// Sets the handle to null, unless the C call refuses to destroy it.
template <typename Handle>
ferry_status destroy(ferry_status (*function)(Handle), Handle& handle) {
  const ferry_status status = function(handle);
  if (status != FERRY_ERR_INVALID) handle = {};
  return status;
}

template <typename Body>
void guarded(const char* function, int* ierr, Body body) {
  ferry_status status = FERRY_OK;
  try {
    body();
  } catch (...) {
    status = note_exception(function);
  }
  report(status, ierr);
}

template <typename Value>
Value value_or(const Value* given, Value otherwise) {
  return given != nullptr ? *given : otherwise;
}

}  // namespace ferry::fortran
