// Decides which clients a server admits: by its token and, once it is sealed, by their badges.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "store/protocol.hpp"
#include "store/table.hpp"

namespace ferry::store {

// What a client has shown so far.
struct Greeting {
  bool has_token = false;
  std::string badge_name;  // empty unless it has proved that badge
};

class Door {
 public:
  explicit Door(std::string token) : token_(std::move(token)) {}

  // Takes one request of a greeting, of which validate is the last.
  std::optional<Refusal> examine(const WireRequest& request, Greeting& greeting);
  bool admits(const Greeting& greeting) const {
    return !closure_ || badges_.contains(greeting.badge_name);
  }

  void seal(std::span<const std::string> badge_names);
  void announce_end() {
    if (closure_) closure_ = sealed_and_ending;
  }

 private:
  bool proves(std::string_view badge);

  const std::string token_;
  TextMap<std::string> badges_;  // by name, which belongs to the first who shows it
  std::optional<Refusal> closure_;
};

}  // namespace ferry::store
