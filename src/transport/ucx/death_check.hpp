// Distinguishes a process that has ended from one that cannot be reached, which UCX reports alike.
// If the process has ended, its host refuses a connection to the port on which its UCX listened.
#pragma once

#include <set>
#include <string>

#include "base/clock.hpp"
#include "base/descriptor.hpp"

namespace ferry {

// The addresses on which this process listens for TCP, each as the bytes of a sockaddr.
std::set<std::string> listening_addresses();

class DeathCheck {
 public:
  enum class Verdict : uint8_t { pending, dead, unknown };

  DeathCheck(int checked_rank, std::string address)
      : rank(checked_rank), address_(std::move(address)) {}
  // Never blocks.
  Verdict advance();

  const int rank;

 private:
  std::string address_;
  Descriptor socket_;
  Instant start_ = Clock::now();
  Instant next_attempt_ = start_;
};

}  // namespace ferry
