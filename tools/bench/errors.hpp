// Failures that every rank throws together, so that rank 0 alone reports them and the job ends in
// good order. Any other exception is one rank's own, and aborts the job.
#pragma once

#include <stdexcept>

namespace bench {

inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct JobError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace bench
