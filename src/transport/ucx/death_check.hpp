// Tells a process that has ended from one that cannot be reached. UCX reports both alike, but only
// the host of the first refuses a connection to the port on which its UCX listened.
#pragma once

#include <set>
#include <string>

#include "base/clock.hpp"
#include "base/descriptor.hpp"

namespace ferry {

// Of this process's TCP sockets. Each is the bytes of a sockaddr.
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
