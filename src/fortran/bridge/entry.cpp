#include "entry.hpp"

#include <array>
#include <cstdio>

extern "C" void ferry_f_stop_for(ferry_status status);  // in errors.f90

namespace ferry::fortran {
namespace {

// Of fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 1024> last_error{};

void write_text(std::span<char> text, const char* function, const char* reason) {
  (void)std::snprintf(text.data(), text.size(), "%s%s%s", function ? function : "",
                      function ? ": " : "", reason);
}

}  // namespace

ferry_status describe_exception(std::span<char> text, const char* function) {
  try {
    throw;
  } catch (const Refusal& refusal) {
    write_text(text, function, refusal.text.c_str());
    return FERRY_ERR_INVALID;
  } catch (const Failure& failure) {
    write_text(text, nullptr, failure.text.c_str());
    return failure.status;
  } catch (const std::bad_alloc&) {
    write_text(text, function, "out of memory");
    return FERRY_ERR_SYSTEM;
  } catch (const std::exception& error) {
    write_text(text, function, error.what());
    return FERRY_ERR_SYSTEM;
  }
}

ferry_status note_exception(const char* function) {
  return describe_exception(last_error, function);
}

void note_last_error() { write_text(last_error, nullptr, ferry_last_error()); }

void report_failure(ferry_status status, int* ierr) {
  if (ierr == nullptr) return ferry_f_stop_for(status);
  *ierr = status;
}

FERRY_FORTRAN const char* ferry_f_last_error() { return last_error.data(); }

}  // namespace ferry::fortran
