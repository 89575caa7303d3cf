#include "api/entry.hpp"

#include <array>
#include <cstdio>

namespace ferry::api {
namespace {

// Of fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 1024> last_error{};

}  // namespace

constinit Library library;

ferry_status report(const char* function) {
  try {
    const Failure failure = current_failure();
    // A communicator's failure reads the same in every call that it ends.
    const bool local =
        failure.status == FERRY_ERR_INVALID || failure.status == FERRY_ERR_UNSUPPORTED;
    (void)std::snprintf(last_error.data(), last_error.size(), "%s%s%s", local ? function : "",
                        local ? ": " : "", failure.text.c_str());
    return failure.status;
  } catch (const std::bad_alloc&) {
    (void)std::snprintf(last_error.data(), last_error.size(), "out of memory");
    return FERRY_ERR_SYSTEM;
  }
}

void refuse_in_child() {
  fail(FERRY_ERR_INVALID, "this process is a fork of a rank; only the rank itself can use Ferry");
}

void refuse_comm(ferry_comm comm, const char* name) {
  fail(FERRY_ERR_INVALID, name,
       comm == nullptr ? " is NULL" : " is not a communicator, or has been destroyed");
}

}  // namespace ferry::api

const char* ferry_last_error(void) { return ferry::api::last_error.data(); }

const char* ferry_status_name(ferry_status status) {
  return ferry::api::raw(status) <= FERRY_ERR_SYSTEM ? ferry::status_name(status)
                                                     : "not a Ferry status";
}
