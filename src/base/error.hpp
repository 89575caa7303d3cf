// Failures travel as exceptions inside the library; api/ turns them into statuses.
#pragma once

#include <ferry.h>

#include <sstream>
#include <stdexcept>
#include <string>

namespace ferry {

class Error : public std::runtime_error {
 public:
  Error(ferry_status status, const std::string& text) : std::runtime_error(text), status_(status) {}
  ferry_status status() const { return status_; }

 private:
  ferry_status status_;
};

// A failure that is kept, to be reported later or elsewhere.
struct Failure {
  ferry_status status = FERRY_OK;
  std::string text;
  explicit operator bool() const { return status != FERRY_OK; }
};

template <typename... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

// By value and out of line, so that a check costs its caller one branch.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ferry_status status, Parts... parts) {
  throw Error(status, join(parts...));
}

// FERRY_ERR_SYSTEM, with errno's text.
[[noreturn]] void fail_with_errno(const char* action);

// Describes the exception being handled.
Failure current_failure();

const char* status_name(ferry_status status);

// One line on stderr, in one write, so that ranks do not interleave.
void warn(const std::string& text);

}  // namespace ferry
