#include "store/access_control.hpp"

namespace ferry::store {
namespace {

// More than any job has ranks. It bounds what strangers can make a server hold.
constexpr size_t most_badges = size_t{1} << 20;

// Takes a time that depends on the length of `offered` alone. `secret` is not empty.
bool equal_in_constant_time(std::string_view offered, std::string_view secret) {
  volatile size_t difference = offered.size() ^ secret.size();
  for (size_t index = 0; index < offered.size(); ++index) {
    difference = difference | static_cast<uint8_t>(offered[index] ^ secret[index % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

std::optional<Refusal> AccessControl::examine(const WireRequest& request, Handshake& handshake) {
  if (request.command == Command::token) {
    if (token_.empty() || handshake.has_token) return token_unexpected;
    if (!equal_in_constant_time(request.values[0], token_)) return token_wrong;
    handshake.has_token = true;
    return std::nullopt;
  }
  if (!token_.empty() && !handshake.has_token) return token_needed;
  if (request.command == Command::badge) {
    if (!proves(request.values[0])) return refusal_.value_or(token_wrong);
    handshake.badge_name = request.values[0].substr(0, badge_name_bytes);
  }
  return admits(handshake) ? std::nullopt : refusal_;
}

bool AccessControl::proves(std::string_view badge) {
  const std::string_view name = badge.substr(0, badge_name_bytes);
  if (!refusal_ && badges_.size() < most_badges) badges_.try_emplace(std::string(name), badge);
  const auto known = badges_.find(name);
  return known != badges_.end() && equal_in_constant_time(badge, known->second);
}

void AccessControl::seal(std::span<const std::string> badge_names) {
  TextMap<std::string> kept;
  for (const std::string& name : badge_names) kept.insert(badges_.extract(name));
  badges_ = std::move(kept);
  refusal_ = sealed;
}

}  // namespace ferry::store
