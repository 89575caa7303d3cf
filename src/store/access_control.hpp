// Decides which clients a server admits: by its token and, once it is sealed, by their badges.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "store/protocol.hpp"
#include "store/table.hpp"

namespace ferry::store {

// The credentials that a client has presented so far.
struct Handshake {
  bool has_token = false;
  std::string badge_name;  // empty unless it has proved that badge
};

class AccessControl {
 public:
  explicit AccessControl(std::string token) : token_(std::move(token)) {}

  // Takes one request of a handshake, of which validate is the last.
  std::optional<Refusal> examine(const WireRequest& request, Handshake& handshake);
  bool admits(const Handshake& handshake) const {
    return !refusal_ || badges_.contains(handshake.badge_name);
  }

  void seal(std::span<const std::string> badge_names);
  void announce_end() {
    if (refusal_) refusal_ = sealed_and_ending;
  }

 private:
  bool proves(std::string_view badge);

  const std::string token_;
  TextMap<std::string> badges_;     // by name; the first client to present a name owns it
  std::optional<Refusal> refusal_;  // for clients without a known badge, once sealed
};

}  // namespace ferry::store
