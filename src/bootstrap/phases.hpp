#pragma once

#include <iomanip>
#include <string>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace ferry {

// Times the phases of a start, each from the end of the last.
class Phases {
 public:
  void end(const char* name) {
    const Instant now = Clock::now();
    list_ += join(list_.empty() ? "" : ", ", name, " ", text_of(now - last_));
    last_ = now;
  }

  // "12.0 ms: meeting 10.5 ms, cards 1.5 ms"
  std::string text() const { return join(text_of(last_ - start_), ": ", list_); }

 private:
  static std::string text_of(Duration duration) {
    return join(std::fixed, std::setprecision(1), 1000 * to_seconds(duration), " ms");
  }

  Instant start_ = Clock::now();
  Instant last_ = start_;
  std::string list_;
};

}  // namespace ferry
