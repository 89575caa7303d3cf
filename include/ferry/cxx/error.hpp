// The part of <ferry/ferry.hpp> that turns statuses into exceptions.
#ifndef FERRY_CXX_ERROR_HPP
#define FERRY_CXX_ERROR_HPP

#include <ferry.h>

#include <stdexcept>
#include <string>

namespace ferry {

class error : public std::runtime_error {
 public:
  error(ferry_status status, const std::string &text) : std::runtime_error(text), status_(status) {}
  ferry_status status() const noexcept { return status_; }

 private:
  ferry_status status_;
};

// For calls to the C interface.
inline void check(ferry_status status) {
  if (status != FERRY_OK) throw error(status, ferry_last_error());
}

}  // namespace ferry

#endif
